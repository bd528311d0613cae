/*
 * Mounting while a view is being built.
 *
 * A tmpfs, the stage, is the working directory. The process's root is still the
 * host's, so an absolute path is the host's, and a relative one is on the stage. The view grows
 * in its directory "root"; the rest of the stage holds what is bound into it, and goes away with
 * the host's root.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Every host has it, and nothing is bound from it. */
#define STAGE "/proc"
#define STAGE_ROOT "root"

/* The relative path of an absolute path in the view. The caller frees it. */
char *staged(const char *path) __attribute__((returns_nonnull));

/*
 * Opens the directory that the first `length` bytes of a relative path name, making it and those
 * above it if need be. It follows no link, and sets errno only.
 */
int open_made(const char *path, size_t length);

/* A detached copy of the mounts at `source`, with MOUNT_ATTR_ bits added. Follows no link. */
MUST_CHECK int mount_copy(const char *source, uint64_t attributes, struct error *error);
/* Mounts a detached tree on `target`, which may be a link itself but must lead through none. */
MUST_CHECK int mount_attach(int tree, const char *target, struct error *error);
/* Both. */
MUST_CHECK int mount_bind(const char *source, const char *target, uint64_t attributes,
                          struct error *error);
/* Adds MOUNT_ATTR_ bits to the mount at `path`, and with `recursive` to those below. */
MUST_CHECK int mount_restrict(const char *path, uint64_t attributes, bool recursive,
                              struct error *error);
