/* Protects the files that git's settings name: includes at any depth, hooks, and programs. */
#pragma once

#include "guard/guard.h"

/* For the system's and the user's settings. Call it before git_named_guard, which uses them too. */
MUST_CHECK int git_named_guard_users(struct guards *guards, struct error *error);
/* For a repository's. Sets its work tree, if they name that and it has none. */
MUST_CHECK int git_named_guard(struct guards *guards, struct repository *repository, bool movable,
                               struct error *error);
