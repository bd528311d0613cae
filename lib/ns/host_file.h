/*
 * Whole files below an open directory, or from the process's root with AT_FDCWD. The command can
 * move the directories on the way at any time, so no link is followed. These set errno only.
 */
#pragma once

#include "guard/admit.h"

/* An O_PATH descriptor of the directory that holds the path. With `make`, that is made first. */
int host_parent(int directory, const char *path, bool make);
/*
 * A missing file has mode 0. One that is too large to judge, or cannot be read, counts as a FIFO.
 */
struct version version_read(int directory, const char *path);
/* Removes what is there, and makes a new file, link or nothing. Open descriptors keep the old. */
int version_replace(int directory, const char *path, const struct version *version);
/* Keeps the inode if it can, since replacing that would lift every sandbox's cover. */
int version_overwrite(int directory, const char *path, const struct version *version);
int host_remove(int directory, const char *path, bool is_directory);
/* Adds the paths of the files, links and directories below a directory, parents first. */
void host_list(int directory, const char *path, size_t most, struct strlist *paths);
/* The S_IFMT bits of what is at the path, which may be NULL; or 0. */
mode_t host_type(const char *path);
