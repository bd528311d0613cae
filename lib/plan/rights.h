/* What Landlock must allow inside nswrap's view. Pure. */
#pragma once

#include "plan/plan.h"

/* Tells whether two plans grant the same. */
uint64_t plan_grants_hash(const struct plan *plan);

/*
 * Adds the plan's grants and the view's private places. `is_own_view` says that the view was made
 * from these very grants. Gives whether all that it shows may then be read.
 */
bool rights_in_view(const struct plan *plan, bool is_own_view, struct grants *rights);
