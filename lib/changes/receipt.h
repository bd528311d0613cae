/* Records for a holder's ledger, so that it does not take what was applied for the host's edits. */
#pragma once

#include "changes/host.h"

/*
 * Writes a byte to `fd` that says whether the layer was `applied`, and then the records. A path
 * where the copy is to get the host's version, such as a conflict, gets one that matches no file.
 */
MUST_CHECK int receipt_write(struct change_tree *tree, const struct workspace *workspace,
                             bool applied, int fd, struct error *error);
