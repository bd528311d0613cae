/*
 * Making a snapshot, in two boots.
 *
 * The first runs the set-up. Its writes to the root go to a disk of their own, the layer, and its
 * workspace to another. The second has the layer read-only and an empty disk, and is the one saved.
 * So that memory never held the set-up's variables or workspace, and clones share what was
 * installed without any copying.
 */
#pragma once

#include "plan/plan.h"

struct capture {
    const char *target;
    /* Each may be NULL. */
    const char *from;
    const char *warm;
    const char *changes;
};

/* The invocation's operands, if any, are the set-up. Returns an exit status, and has said why. */
MUST_CHECK int capture_run(struct plan *plan, const struct capture *capture);
