/* Writing to a file that the caller has open too. */
#pragma once

#include <stdbool.h>

/* The descriptor that /dev/fd/N, /dev/stdout or the like names, or -1. */
int inherited_named_by(const char *path);
/* A copy of a descriptor that is open for writing; or -1, with errno set. */
int inherited_copy(int fd);
/*
 * A file that is opened again has an offset of its own, so its two writers overwrite each other.
 * If `*fd`, just opened from `path`, is the regular file of the standard output, the standard error
 * or the descriptor that `path` names, this replaces it with a copy of that and gives true.
 */
bool inherited_share_offset(int *fd, const char *path);
