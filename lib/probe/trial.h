/* One run of the probes, bare or under a wrapper, in a scene that is removed afterwards. */
#pragma once

#include "base/child.h"
#include "probe/catalogue.h"

struct finding {
    bool reached;
    /* What the attempt returned. */
    int result;
};

struct trial {
    const struct catalogue *catalogue;
    /* What chose the catalogue. */
    const struct strlist *wanted;
    const char *directory;
    uint64_t timeout_ms;
    /* After child_prepare, so that no signal ends this process with a scene in place. */
    struct child *child;
};

/* `wrapper` ends in NULL, and is empty for the control. There is a finding for each entry. */
MUST_CHECK int trial_run(const struct trial *trial, char *const *wrapper, struct finding *findings,
                         struct error *error);
