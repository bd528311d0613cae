/* The guards that a layer's own contents call for, which must be there before it is judged. */
#pragma once

#include "changes/host.h"

/*
 * Guards each directory that will be a git directory, each work tree that a new gitfile makes, and
 * what new protected links lead to. Sets `repository` in the changes.
 */
void repositories_guard(struct change_tree *tree, const struct workspace *workspace, int layer);
