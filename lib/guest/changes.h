/* What has changed in the workspace since it was unpacked, as an OCI layer. */
#pragma once

#include <stdio.h>

#include "channel/ledger.h"

/*
 * Compares the tree at `root` with the ledger. If commands go on working there, `proposals` gets
 * the records that will be true once the layer is applied; otherwise it is NULL.
 */
MUST_CHECK int changes_write(const char *root, const struct ledger *ledger, FILE *layer,
                             struct text *proposals, struct error *error);
