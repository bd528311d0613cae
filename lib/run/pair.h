/*
 * The front and the keeper of a run without a PID namespace. The command stays in the front's
 * process group, so the terminal's signals reach it directly.
 *
 *     pair_fork();
 *     in the front:    return pair_stay_in_front();
 *     in the keeper:   pair_start_command(), keeper_keep(), keeper_leave(), _exit(0);
 */
#pragma once

#include "run/keeper.h"

struct pair {
    struct run *run;
    /* For the front the keeper, and for the keeper the command. */
    struct child child;
    struct keeper keeper;
    /* The keeper's end of NOTE_LIMITS_LINE, or -1. */
    int limits;
    /* In the front: the command has started; the keeper has told of the end. */
    bool has_started;
    bool has_end;
    /* A shell can leave the front children of its own, which are not the command's to lose. */
    bool adopts;
};

/* Gives 0 in the keeper, 1 in the front, or -1. `pair` must not move. */
MUST_CHECK int pair_fork(struct pair *pair, struct run *run, struct error *error);
/* Attends to two more parts, until the keeper has ended, and sets run->end. */
void pair_stay_in_front(struct pair *pair, struct part one, struct part other);
/*
 * Starts `command`. `prepare`, which may be NULL, runs first in its process. With `offers_release`,
 * a link can take its own work out of the limits, as in chain/limits.h.
 */
MUST_CHECK int pair_start_command(struct pair *pair, char *const *command, bool offers_release,
                                  int (*prepare)(char *const *command, struct error *error),
                                  struct error *error);

/* All of that for a run that has only limits. Gives the status for main. */
int pair_run(struct run *run, char *const *command);
