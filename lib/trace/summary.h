/* The effective policy in a few lines of prose, for a person or a model. No variable's value. */
#pragma once

#include "trace/sandbox.h"

enum tier {
    TIER_PROCESS,
    TIER_VM,
    TIER_WASI,
};

/* `sandbox` is for the process tier alone. The text is safe to print. */
MUST_CHECK int summary_write(struct policy *policy, enum tier tier, const struct sandbox *sandbox,
                             bool no_exec, struct text *out, struct error *error);
