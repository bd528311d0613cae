/* One command in a VM of its own, from the policy to the exit status. */
#pragma once

#include "hold/options.h"
#include "vm/session.h"

/* For a run that is the first half of something else. */
struct sequel {
    /* Settled. It stays the caller's. */
    struct vm_spec *spec;
    /* Real paths that the guest gets no copy of. */
    struct strlist own;
    /* After a command that succeeded, or at once without one. Returns a status, or -1. */
    int (*proceed)(void *context, struct session *session, struct error *error);
    void *context;
};

/* `changes` is the file for the workspace's changes, or NULL. Reports its own failures. */
MUST_CHECK int vm_run(struct invocation *invocation, const char *changes,
                      const struct hold_options *hold);
/* `proceed` gets a session of zeroes, and leaves it so or closed. Its end counts as the run's. */
MUST_CHECK int vm_run_before(struct invocation *invocation, const char *changes,
                             const struct sequel *sequel);
/* The policy's, from now on. */
struct time_limit vm_time_limit(const struct policy *policy);
