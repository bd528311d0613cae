/* Finds the host's edits to the workspace that a held copy lacks. */
#pragma once

#include "hold/copy.h"

/* Writes the edits to the file `edits`, unless that is -1, and their stamps to `records`. */
MUST_CHECK int scan_host(const struct copy *copy, int edits, int records, struct error *error);
