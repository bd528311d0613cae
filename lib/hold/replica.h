/*
 * A whole copy of the workspace, for a held sandbox of the process tier. An overlay would start
 * sooner, but what lies under one must not change, and the host goes on editing.
 */
#pragma once

#include "base/dirs.h"
#include "hold/order.h"

/* Returns the copy's real path, which the caller frees, or NULL. The caller removes `place`.
 * `records` gets a ledger of the copy. */
char *replica_make(const struct terms *terms, struct run_directory *place, struct text *records,
                   struct error *error);
