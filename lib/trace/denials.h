/* What a run was denied: an event for each thing, and a short list at the end. */
#pragma once

#include "trace/ruling.h"
#include "trace/table.h"
#include "trace/words.h"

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
    /* For a path: as the command wrote it. May be NULL. */
    const char *spelling;
    /* Who tried; 0 if another program has written the event. */
    pid_t thread;
};

/* Counts a repeat, and returns false if this is none. Saves making a ruling. */
bool denials_repeat(struct denials *denials, const struct attempt *attempt);
/* Takes the ruling. */
void denials_add(struct denials *denials, const struct attempt *attempt, struct ruling ruling);

/* How many different things, apart from harmless probes. */
size_t denials_count(const struct denials *denials);

struct failure {
    const struct words *words;
    /* Where the command started, or NULL. */
    const char *directory;
    /* Its words point to some cause, so a file that they do not name is taken for none. */
    bool is_explained;
};

/* Whether the failure's words name something that was denied. */
bool denials_are_named(const struct denials *denials, const struct failure *failure);
/* Safe to print. `failure` is NULL if the command succeeded. */
void denials_list(const struct denials *denials, const struct failure *failure, struct text *out);
void denials_free(struct denials *denials);
