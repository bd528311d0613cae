/* One command in a VM of its own, from the policy to the exit status. */
#pragma once

#include "hold/options.h"
#include "vm/session.h"

/* Work that follows a run, as fcsnap saves a machine after its set-up command. */
struct follow_up {
    /* Already filled in. The caller still owns it. */
    struct vm_spec *spec;
    /* Real paths that the guest gets no copy of. */
    struct strlist own;
    /* After a command that succeeded, or at once without one. Returns a status, or -1. */
    int (*proceed)(void *context, struct session *session, struct error *error);
    void *context;
};

/* `changes` is the file for the workspace's changes, or NULL. Reports its own failures. */
MUST_CHECK int vm_run(struct plan *plan, const char *changes, const struct hold_options *hold);
/* `proceed` gets a session of zeroes, and leaves it so or closed. Its end counts as the run's. */
MUST_CHECK int vm_run_before(struct plan *plan, const char *changes,
                             const struct follow_up *follow_up);
/* The plan's time limit, which session_open starts. */
struct time_limit vm_time_limit(const struct plan *plan);

/* Whether anything is to come back from the guest's workspace. `changes` is as for vm_run. */
bool vm_wants_changes(const struct plan *plan, const char *changes);
