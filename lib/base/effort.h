/* --best-effort[=FEATURE,...]: the only way that a rule goes unenforced. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/strlist.h"

struct best_effort {
    bool everything;
    struct strlist features;
    struct strlist warned;
};

/* Takes the option's value, which is NULL for every feature. */
void best_effort_allow(struct best_effort *effort, const char *features);
bool best_effort_allows(const struct best_effort *effort, const char *feature);
/*
 * Call with `error` saying why `feature` cannot be enforced. If the user has excused it, this warns
 * once and returns 0. Otherwise it names the option in the error and returns -1.
 */
MUST_CHECK int best_effort_excuse(struct best_effort *effort, const char *feature,
                                  struct error *error);
/* A helper program inherits what the program that runs it was excused. A link does not. */
void best_effort_hand_on(const struct best_effort *effort);
void best_effort_inherit(struct best_effort *effort);
void best_effort_free(struct best_effort *effort);
