/*
 * The keeper of a run (run.h): the parent of the command, and of every orphan below it. No signal
 * to the caller's process group reaches it, and its time limit runs on while a job is stopped.
 */
#pragma once

#include "base/deadline.h"
#include "base/watch.h"
#include "run/run.h"

struct keeper {
    /* The owner sets these. */
    struct run *run;
    struct child *command;
    /* The socket of line.h. */
    int line;
    /* It is process 1 of a PID namespace, which holds nothing but the tree. */
    bool is_init;
    /* Reads the signals and the line, reaps, and sets `front_died`. It runs until the very end. */
    struct part own;
    /* The command is a link with work of its own after the real command: see chain/limits.h. */
    bool link_is_in_charge;
    /* That link is at this work, which no limit binds. */
    bool is_past_limits;
    bool front_died;

    uint64_t started_ms;
    struct deadline deadline;
    bool is_frozen;
    /* After keeper_stop. */
    bool is_stopped;
};

/*
 * Attends to `parts` too, until the command ends or must. Then it kills what is left, and sets
 * run->end. An error is that of a part.
 */
MUST_CHECK int keeper_keep(struct keeper *keeper, const struct part *parts, size_t count,
                           struct error *error);
/* Kills and reaps every process of the tree. */
void keeper_kill(struct keeper *keeper);
/* Tells the front how the run ended, or does its work if it has died. */
void keeper_leave(struct keeper *keeper);

bool keeper_limits_were_kept(struct keeper *keeper);
/* For a part: has the command killed, and the run fail with this status. */
void keeper_stop(struct keeper *keeper, int status);
/* Stops every process of the tree. */
void keeper_freeze(struct keeper *keeper);
/* Call it with each signal for the command. SIGCONT, and any request to end, undo a freeze. */
void keeper_thaw(struct keeper *keeper, int signal);
