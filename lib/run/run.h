/*
 * Supervising a command: its limits, its end, and leaving nothing of it behind.
 *
 *     front          the process that the caller started: passes signals on, writes the last event
 *       keeper       keeps the time, adopts orphans, kills the tree (keeper.h)
 *         command    alone in the cgroup
 *
 * A killed process cannot clean up, so there are two, and each does it for the other. In nswrap the
 * keeper is the sandbox's process 1. Without namespaces, pair.h makes the two.
 */
#pragma once

#include "base/child.h"
#include "cgroup/cgroup.h"
#include "plan/plan.h"

/* How a run ended, as the keeper tells the front. */
struct run_end {
    enum outcome outcome;
    int status;
    /* The rest is known only when events are on, and the keeper lived to measure it. */
    bool is_measured;
    int64_t wall_ms;
    struct cgroup_usage usage;
    /* If not, the peak is that of the largest process. */
    bool is_trees_peak;
};

struct run {
    struct cgroup group;
    /* 0 is no limit. */
    uint64_t timeout_ms;
    uint64_t kill_after_ms;
    pid_t front;
    struct run_end end;
};

/* Which of a plan's limits run_limit takes on. */
enum limiting {
    LIMITING_ALL,
    LIMITING_ALL_BUT_TIME,
    /* Those that no link before has met. */
    LIMITING_UNMET,
};

/* A run without limits, which has failed until it is known to have done better. */
void run_init(struct run *run);
/*
 * Makes the cgroup, and meets the duties. Call it before starting any child. `run` must not move.
 */
MUST_CHECK int run_limit(struct run *run, struct plan *plan, enum limiting which,
                         struct error *error);
bool run_is_limited(const struct run *run);
/* Whether the command stayed within its time and memory, and was not stopped for another reason. */
bool run_was_undisturbed(const struct run *run);

/* Marks the run as failed, and reports why unless the error is empty. */
void run_fail(struct run *run, const struct error *error);
/* Writes the "end" event. */
void run_record_end(const struct run *run);
/* For the front: removes the cgroup, writes that event, and gives the status for main. */
int run_conclude(struct run *run, const struct child *signals);
