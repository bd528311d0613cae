/* What a rule's value means here: its variables expanded, and a path made absolute. */
#pragma once

#include "base/text.h"
#include "plan/plan.h"

/* Fills in the `path` of one of the plan's rules. Gives 1, or 0 if it stays NULL, or -1. */
MUST_CHECK int paths_resolve(struct plan *plan, const struct rule *rule, struct error *error);
/* Adds NAME=VALUE for a `set`. */
MUST_CHECK int paths_expand_assignment(struct plan *plan, const struct rule *rule, struct text *out,
                                       struct error *error);
