/*
 * Writing a snapshot so that it appears whole or not at all.
 *
 * Its files have no names until all are on the disk. Then they are linked into a hidden directory
 * beside the target, which is renamed. Where a file system has no unnamed files, as on NFS, they
 * are written in that directory, and what a kill leaves there the next run removes.
 */
#pragma once

#include "snap/manifest.h"

/*
 * Returns the real path that `path` will have, if a snapshot can be written there, in the place of
 * nothing but another. The caller frees it.
 */
char *snap_target(const char *path, struct error *error);
/*
 * `parts` holds the contents, with -1 for none. Completes the manifest with them. `asker` is a
 * socket, or -1: once that has hung up, the target stays as it is.
 */
MUST_CHECK int snap_publish(const char *target, struct snap_manifest *manifest,
                            const int parts[PARTS_INSIDE], int asker, struct error *error);
