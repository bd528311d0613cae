/* What applying has written, so that a holder does not take it for the host's own edits. */
#pragma once

#include "changes/host.h"

/* Writes the records of channel/ledger.h to `fd`: never none, since the root has one. */
MUST_CHECK int receipt_write(struct change_tree *tree, const struct workspace *workspace, int fd,
                             struct error *error);
