/* A plan as bytes, for another program of the same build. Pure. */
#pragma once

#include "base/text.h"
#include "plan/plan.h"

/* Adds the rules that any of `programs` enforce, and what those need of a resolved plan. */
void plan_write(const struct plan *plan, unsigned programs, struct text *bytes);
/* Fills in a plan that has no rules yet. */
MUST_CHECK int plan_read(struct plan *plan, const struct text *bytes, struct error *error);
