/*
 * ~, ${NAME}, ${NAME:-DEFAULT} and $$ in the values of a policy file. In a flag, which the shell
 * has been over, only a leading ~/ expands.
 */
#pragma once

#include "base/text.h"
#include "policy/policy.h"

/* Checks the syntax alone. In a path, $NAME without braces is an error. */
MUST_CHECK int expand_check(const char *value, bool is_path, struct error *error);

/*
 * These return 1 with the result added to `out`; 0 if the rule is optional and a variable that it
 * needs is unset or empty; or -1. The errors of all but expand_include say where the rule is.
 */
/* An absolute path. */
MUST_CHECK int expand_path(struct policy *policy, const struct rule *rule, struct text *out,
                           struct error *error);
/* The same for fnmatch: only the rule's own text has wildcards. */
MUST_CHECK int expand_glob(struct policy *policy, const struct rule *rule, struct text *out,
                           struct error *error);
/* NAME=VALUE. */
MUST_CHECK int expand_assignment(struct policy *policy, const struct rule *rule, struct text *out,
                                 struct error *error);
/* A profile or a file; notes the variables in policy->consulted. */
MUST_CHECK int expand_include(struct policy *policy, const struct rule *rule, struct text *out,
                              struct error *error);

/* Adds a path to a glob so that it matches only itself. */
void glob_add_literal(struct text *glob, const char *path);
