/*
 * ~, ${NAME}, ${NAME:-DEFAULT} and $$ in the values of a policy file. In a flag, which the shell
 * has been over, only a leading ~/ expands.
 */
#pragma once

#include "base/text.h"
#include "plan/rule.h"

/* The variables that stand for places, in the order of enum place_name. */
#define PLACE_VARIABLES "CORDON_WORKSPACE", "CORDON_PROJECT", "CORDON_SCRATCH", "CORDON_GIT_DIR"

enum place_name {
    PLACE_WORKSPACE,
    PLACE_PROJECT,
    PLACE_SCRATCH,
    PLACE_GIT_DIR,
};

struct expansion {
    /* In a path, $NAME without braces is an error. */
    bool is_path;
    /* For fnmatch: only the rule's own text has wildcards. */
    bool is_glob;
    /* Sets a place's path, which may be NULL. Without this function, places are an error. */
    int (*find_place)(void *context, enum place_name name, const char **path, struct error *error);
    void *context;
    /* Is set once a variable of the caller's, other than HOME, has been used. */
    bool is_inherited;
};

/* Checks the syntax alone. */
MUST_CHECK int expand_check(const char *value, bool is_path, struct error *error);
/*
 * For `value`, which is the rule's or a part of it. Returns 1 with the result added to `out`; 0 if
 * the rule is optional and a variable that it needs is unset or empty; or -1.
 */
MUST_CHECK int expand(struct expansion *how, const struct rule *rule, const char *value,
                      struct text *out, struct error *error);
