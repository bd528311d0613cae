/*
 * Running a command within limits, and leaving nothing of it behind.
 *
 *     front      the process that the caller started: forwards signals, stops with its job
 *       keeper   in a session of its own: keeps the time, adopts orphans, kills the tree
 *         command    in the front's process group, and alone in the cgroup
 *
 * A killed process cannot clean up, so there are two, and each does it for the other. No signal to
 * the caller's process group reaches the keeper, and the time limit runs on while a job is stopped.
 */
#pragma once

#include "cgroup/cgroup.h"

struct kept_job {
    char *const *argv;
    struct cgroup_limits limits;
    struct best_effort *effort;
    /* Each may be CGROUP_UNLIMITED, apart from kill_after_ms. */
    uint64_t timeout_ms;
    uint64_t kill_after_ms;
    uint64_t file_size;
    uint64_t open_files;
};

/* Returns the exit status, in all three processes: main must return it at once. */
MUST_CHECK int keeper_run(const struct kept_job *job);
