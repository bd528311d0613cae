/* A linked worktree's repository is outside the copy, so a commit there would be for good. */
#pragma once

#include "policy/grants.h"

/* For a view with a copy: takes writing out of the built-in grant of the repository. */
MUST_CHECK int repository_make_read_only(struct grants *grants, struct policy *policy,
                                         struct error *error);
