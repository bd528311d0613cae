/* What has changed in the workspace since the host last knew it, as an OCI layer. */
#pragma once

#include <stdio.h>

#include "channel/diff.h"

/*
 * Only the root, the ledger and the notifier of `scan` count. If commands go on working there,
 * `proposals` gets the records that will be true once the layer is applied; otherwise it is NULL.
 */
MUST_CHECK int changes_write(struct diff_scan scan, FILE *layer, struct text *proposals,
                             struct error *error);
/* Writes a layer that is empty only if there are no changes, without any of their data. */
MUST_CHECK int changes_probe(struct diff_scan scan, FILE *layer, struct error *error);
