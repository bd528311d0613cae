/*
 * The places outside a work tree that its repository refers to. A command or an archive may have
 * written the references, so each counts only if it leads to the kind of thing that it should.
 *
 * Both searches take in submodules, add real paths to `found`, and add to `steps` the links and
 * directories that git goes through to get there.
 */
#pragma once

#include "base/resolve.h"
#include "base/strlist.h"

/* The object directories that a repository borrows from, and those that they borrow from. */
void git_find_lenders(const char *git_dir, const char *common_dir, struct strlist *found,
                      step_list *steps);
/* The .git file of each linked worktree. */
void git_find_worktrees(const char *common_dir, struct strlist *found, step_list *steps);

/* Adds the paths in the text of objects/info/alternates. Does no I/O. */
void git_alternates_parse(const char *text, struct strlist *paths);
