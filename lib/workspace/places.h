/*
 * The directories that a policy is about, as real paths that the plan owns. Each is found when
 * first asked for, so a policy that has no use for one pays nothing.
 */
#pragma once

#include "plan/plan.h"

/* Whether a grant of `path` would give away the user's whole home. */
bool places_holds_home(const char *path);

/* The working directory. */
const char *places_directory(struct plan *plan, struct error *error);
/* `path`, or else the working directory, unless that would give away the whole home. */
const char *places_workspace(struct plan *plan, struct error *error);
/*
 * The top of the git work tree that the working directory is in, or else the workspace. It is never
 * wider than a workspace that was named, and never holds the home or belongs to another user.
 */
const char *places_project(struct plan *plan, struct error *error);
/* Made if need be, with a "tmp" in it. */
const char *places_scratch(struct plan *plan, struct error *error);
/* Sets git_dir and git_common_dir, which stay NULL unless the workspace has a .git. */
MUST_CHECK int places_git(struct plan *plan, struct error *error);
