/* What has changed in the workspace since it was unpacked, as an OCI layer. */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"

/* A tree_observer that appends to the struct text of a manifest. */
void manifest_add(void *manifest, const char *below, const struct stat *status);

/* Compares the tree at `root` with the manifest that the file `manifest` holds. */
MUST_CHECK int changes_write(const char *root, int manifest, FILE *layer, struct error *error);
