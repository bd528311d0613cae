/* What a run was denied: an event for each thing, and a short list at the end. */
#pragma once

#include "trace/ruling.h"
#include "trace/table.h"

/* All zeroes is none. */
struct denials {
    struct table table;
    /* Those that there was no more room for. */
    uint64_t dropped;
};

struct attempt {
    /* The event's field for the subject: "path", "syscall" or "host". */
    const char *kind;
    const char *action;
    const char *subject;
    /* Who tried; 0 if another program has written the event. */
    pid_t thread;
};

/* Counts a repeat, and returns false if this is none. Saves making a ruling. */
bool denials_repeat(struct denials *denials, const struct attempt *attempt);
/* Takes the ruling. */
void denials_add(struct denials *denials, const struct attempt *attempt, struct ruling ruling);

/* How many different things, apart from harmless probes. */
size_t denials_count(const struct denials *denials);
/* Safe to print. If the command `failed` and nothing else was denied, the probes are named too. */
void denials_list(const struct denials *denials, bool failed, struct text *out);
void denials_free(struct denials *denials);
