/*
 * The directories that a policy is about, as real paths that the policy owns. Each is found when
 * first asked for, so a policy that has no use for one pays nothing.
 */
#pragma once

#include "policy/policy.h"

/* The working directory. */
const char *places_directory(struct policy *policy, struct error *error);
/* `path`, or else the working directory, unless that would give away the whole home. */
const char *places_workspace(struct policy *policy, struct error *error);
/* Made if need be, with a "tmp" in it. */
const char *places_scratch(struct policy *policy, struct error *error);
/* Sets policy->places.git_dir and git_common_dir, which stay NULL without a repository. */
MUST_CHECK int places_git(struct policy *policy, struct error *error);

/* ${CORDON_WORKSPACE}, ${CORDON_SCRATCH} and ${CORDON_GIT_DIR}. */
bool places_has_variable(const char *name);
MUST_CHECK int places_variable(struct policy *policy, const char *name, const char **value,
                               struct error *error);

/* Tells the programs after nswrap where scratch is, which they cannot work out in its view. */
void places_hand_on(const struct policy *policy);
