/* Brings the host's edits into the copy of the workspace, where commands may be at work. */
#pragma once

#include "channel/ledger.h"

/*
 * Makes the edits that `input` holds, as in channel/tree.h, and adds a record for each to `notes`.
 * A file that differs from the ledger is somebody's work: it is set aside, never overwritten, and
 * stays if the host's has the contents that it had.
 */
MUST_CHECK int update_tree(const char *root, int input, const struct ledger *ledger, bool is_in_use,
                           struct text *notes, struct error *error);
