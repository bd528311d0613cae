/* The clone of a fork has its holder's trees already, and gets only the host's edits since. */
#pragma once

#include "changes/baseline.h"
#include "vm/share.h"

/* Takes what the snapshot's guest has out of what is to be copied, if the two fit together. */
MUST_CHECK int inherit_trees(struct shares *shares, const struct snapshot *snapshot,
                             struct error *error);
/*
 * For one command, in place of baseline_take. Returns a file of the host's edits for step_update,
 * which is empty if there are none.
 */
MUST_CHECK int inherit_edits(const struct shares *shares, const struct plan *plan,
                             struct baseline *baseline, struct error *error);
