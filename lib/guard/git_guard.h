/* protect-git: the paths, present or not, through which a repository can make git run a program. */
#pragma once

#include "guard/guard.h"

/*
 * Whether git would take a directory for a repository; `coming` is a name about to be made in it.
 */
bool git_is_directory(const char *path, const char *coming);
/* Whether making this name can turn a directory into one. */
bool git_is_telling_name(const char *name);
/* Whether a git directory's entry of this name is protected, or may hold what is. */
bool git_is_guarded_name(const char *name, size_t length);

/*
 * The absolute path that a line of a gitfile, commondir, gitdir or alternates file names, from
 * `directory`. NULL if that takes a ".." after a name, which a link could later turn elsewhere.
 * Pure.
 */
char *git_pointer_target(const char *directory, const char *line);

/* Adds the patterns of a repository, its worktrees and its submodules. `work_tree` may be NULL. */
MUST_CHECK int git_guard_add(struct guards *guards, const char *git_dir, const char *work_tree,
                             struct error *error);
/* The same for the user's own settings, and for every repository that is known or was surveyed. */
MUST_CHECK int git_guard_all(struct guards *guards, struct error *error);
void git_guard_forget(struct guards *guards);
