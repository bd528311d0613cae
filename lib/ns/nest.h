/*
 * A sandbox inside another. The outer one's filter refuses new namespaces, so the inner nswrap
 * makes none. llwrap and scwrap then narrow what the outer view shows, and cannot widen it.
 *
 * Two things are beyond them: guards, and changes of mode or time, which only a read-only mount
 * stops. So each view has a file that says how it stands with those.
 */
#pragma once

#include "base/text.h"
#include "plan/plan.h"

#define NEST_FILE "/dev/.cordon"

/* The contents of that file, for a resolved plan. */
void nest_describe(const struct plan *plan, struct text *contents);

/* Whether this process is in a view of nswrap's, and has no way to make another. */
bool nest_is_around(void);
/*
 * For a plan that is resolved without a view: meets the guards that the outer view keeps, and fails
 * if that view lets the command change a file that this plan does not, or lacks a guard, unless
 * that is excused. The error names all that has to be added.
 */
MUST_CHECK int nest_adopt(struct plan *plan, struct error *error);
