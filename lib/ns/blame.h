/*
 * Who made a protected path that has turned up without a cover: the host, or a command that changed
 * a call's path after it had been read.
 *
 * It is the host's if no call that can make a name was under way when it appeared. Where that
 * cannot be told, it is taken for the command's.
 */
#pragma once

#include <time.h>

#include "base/strlist.h"
#include "ns/intercept.h"

struct pending_call {
    pid_t thread;
    int number;
    char *path;
    uint64_t runtime;
    bool returned;
};

/* All zeroes to start with. */
struct blame {
    /* Calls that were let through and are not known to have returned. */
    VEC(struct pending_call) pending;
    /* Some of the command's calls are never heard of. */
    bool deaf;
    /* When the command first made such a call, and whether it has since the last search. */
    struct timespec since;
    bool has_called;
    /* What the host is known to have made, and where the command has moved directories to. */
    struct strlist innocent;
    struct strlist moved;
};

/* For a call that the kernel is about to carry out. */
void blame_note(struct blame *blame, const struct write_call *call);
/* From now on, anything may be the command's doing. */
void blame_deafen(struct blame *blame);
/* Whether a call that is under way named this very path. Ask before blame_appearance. */
bool blame_is_claimed(const struct blame *blame, const char *path);
/* Whether a name that has just appeared may be the command's. */
bool blame_appearance(struct blame *blame, const char *path);
/* Asks which calls have returned. Take the events that they caused before blame_retire. */
void blame_check(struct blame *blame);
void blame_retire(struct blame *blame);

/* Whether the command may have put a file at the path, by its change time. */
bool blame_falls_on(const struct blame *blame, const char *path);
/* After a search has dealt with all that was there. */
void blame_reset(struct blame *blame);
