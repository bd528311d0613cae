/* Turning hide, protect and protect-git into a plan's patterns. */
#pragma once

#include "plan/plan.h"

/* Fills in plan->guards, and the places that they need. */
MUST_CHECK int guarding_resolve(struct plan *plan, struct error *error);
/* Hides the files that a gate's secrets came from. Without guards, refuses a grant that shows one.
 */
MUST_CHECK int guarding_secret_files(struct plan *plan, bool has_guards, struct error *error);
