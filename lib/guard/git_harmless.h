/* The hooks and pointers that git's own commands write, and that can make git run nothing new. */
#pragma once

#include "guard/admit.h"

/* A sample, which git never runs, or a hook just as git-lfs installs it. Pure. */
bool git_hook_is_harmless(const char *path, const struct version *hook);
/* A gitfile, commondir, gitdir or alternates file that leads only to what is guarded. */
bool git_pointer_is_harmless(const struct guards *guards, const struct proposal *proposal);
/* Whether the configuration file at `path` may have this core.worktree. */
bool git_work_tree_is_harmless(const struct guards *guards, const char *path, const char *value);
