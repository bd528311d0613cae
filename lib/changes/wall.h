/*
 * How cordon-changes confines itself, in two steps. From the first on it has no network and runs
 * no program. Until the second it can read anything, as finding the guards may take: git's settings
 * can include any file.
 */
#pragma once

#include "base/deputy.h"
#include "base/effort.h"
#include "changes/intake.h"
#include "guard/guard.h"

/* Set `effort`, and leave the rest zero. */
struct wall {
    struct best_effort *effort;
    /* Starts cordon-history when it is first needed, to answer on `history`. */
    struct deputy starter;
    int history;
};

/* Before the changes are read: only the workspace, the records and the cache stay writable. */
MUST_CHECK int wall_raise_outer(struct wall *wall, const struct plan *plan,
                                const struct origin *origin, struct error *error);
/*
 * Before they are parsed: beside those, only the project and what git reads for it stay readable.
 */
MUST_CHECK int wall_raise_inner(struct wall *wall, const struct plan *plan,
                                const struct guards *guards, struct error *error);
/*
 * Gives a socket to cordon-history, once. history_start cannot work behind the wall, so this is
 * what a judge must connect with; `wall` is its context.
 */
int wall_connect_history(void *wall, struct error *error);
void wall_close(struct wall *wall);
#define AUTO_WALL __attribute__((cleanup(wall_close)))
