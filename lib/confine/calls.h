/* System calls by name and by group, and what the default filter does with each group. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Above every system call's number on x86-64 and aarch64. */
enum {
    CALL_LIMIT = 512
};
enum {
    CALL_UNKNOWN = -1,
    CALL_NOT_ON_ARCH = -2
};

/* The table is each group's heading, followed by its calls. */
struct call {
    /* "@NAME" for a heading; "" ends the table. */
    char name[24];
    /* On this machine; negative if it has no such call. */
    short number;
    /* For a heading: the default filter allows the group. */
    bool allowed;
};

extern const struct call call_table[];

static inline bool call_is_member(const struct call *call)
{
    return *call->name != '@' && *call->name != '\0';
}

/*
 * `arch` is an AUDIT_ARCH_ value. These give a number below CALL_LIMIT or a negative CALL_ value.
 */
int call_number(uint32_t arch, const char *name);
int call_number_on(uint32_t arch, const struct call *call);
/* The name of a call on this machine, or NULL. The caller frees it. */
char *call_name(int number);
/* The entry of a call or a @group, or NULL. */
const struct call *call_find(const char *name);
/* Says that there is no such call or @group, and suggests one. */
void call_explain_unknown(const char *name, struct error *error);
