/* Path names as strings. Only path_absolute looks at anything but its arguments. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* `name` under `directory`, or `name` itself if it is absolute. The caller frees the result. */
char *path_join(const char *directory, const char *name) __attribute__((returns_nonnull));
/* `path` from the working directory. The caller frees the result. */
char *path_absolute(const char *path, struct error *error);
/* What follows the last slash. */
const char *path_base(const char *path);
/* Cuts the last component off an absolute path, in place. False if it was "/". */
bool path_up(char *path);
/* The same as a copy, which the caller frees. */
char *path_parent(const char *path) __attribute__((returns_nonnull));
/*
 * For paths without "." or ".." or doubled slashes: the rest of `path` below `directory`, "" if
 * they are the same, or NULL if it is elsewhere.
 */
const char *path_below(const char *path, const char *directory);
/* Like strcmp, but a directory's descendants follow it directly. */
int path_compare(const char *a, const char *b);
