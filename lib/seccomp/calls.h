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

struct call_group {
    /* Without its "@". NULL ends the table. */
    const char *name;
    bool allowed;
    /* Apart by spaces. */
    const char *calls;
    /* Calls outside the group whose limits allowing the group also lifts. */
    const char *also_lifts;
};

extern const struct call_group call_groups[];

/* `arch` is an AUDIT_ARCH_ value. Gives a number below CALL_LIMIT or a negative CALL_ value. */
int call_number(uint32_t arch, const char *name);
/* Moves through a list of names, giving the number of each that the architecture has; -1 ends. */
int call_next(uint32_t arch, const char **names);
/* The group with that name, or NULL. */
const struct call_group *call_group_find(const char *name);
/* Says that there is no such call or @group, and suggests one. */
void call_explain_unknown(const char *name, struct error *error);
