/*
 * A policy's files as a guest will have them. This only plans; jail.h and wall.h enforce.
 *
 * WASI hands a guest whole directories. A single file, and a hidden or protected path inside a
 * directory, cannot be said that way: those need a jail, in which the directories hold only what
 * the policy allows.
 */
#pragma once

#include "base/effort.h"
#include "guard/guard.h"
#include "wasi/cache.h"
#include "wasi/preopens.h"

/* Something of the host's at a place in the jail. */
struct area {
    char *place;
    /* The real path, which differs from the place for a file that was named through a link. NULL
     * hides the place. */
    char *source;
    mode_t type;
    bool writable;
    /* GUARD_NONE for a grant; else it is there only to enforce that kind of guard. */
    enum guard_kind guard;
};

/* All zeroes before planning. It lasts as long as the process. */
struct layout {
    /* In the order of path_compare, one for a place. */
    VEC(struct area) areas;
    preopen_list preopens;
    /* The first of each that needs a jail, or NULL. */
    const char *single_file;
    const char *guarded;
    /* The working directory, if a jail would show something below it; and whether that includes
     * something writable. */
    const char *here;
    bool writable_below;
    /* Someone wrote "./", which wasi-libc finds only in the working directory itself. So a jail is
     * worth having, to hand that over. */
    bool dotted;
};

/* Also keeps the cache, the policy's files and the events from the guest. */
MUST_CHECK int layout_make(struct layout *layout, struct plan *plan, char *const *arguments,
                           const struct cache *cache, struct best_effort *effort,
                           struct error *error);
