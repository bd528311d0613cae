/* What git tracks. */
#pragma once

#include "guard/guard.h"

/*
 * Sets `tracked` and `repository` on the guards found. A command can write the index, so a file
 * that was once hidden as untracked stays so until the index has its true inode and time, which
 * only a git outside saw.
 */
MUST_CHECK int tracked_mark(struct guards *guards, bool is_first, struct error *error);

/* Adds the paths of the directories that hold tracked files, and of the submodules. */
void tracked_directories(const char *work_tree, struct strlist *paths);
