/* What the parts of guard.h share. */
#pragma once

#include "guard/guard.h"

/* Drops all that the last search found and derived. */
void guards_forget(struct guards *guards);
/* guards_find. With `strict`, a rule that must match and does not is an error. */
MUST_CHECK int guards_search(struct guards *guards, time_t recent, bool strict,
                             struct error *error);
/* Adds a pattern that protects one absolute path, and is otherwise like `like`; but only once. */
void guards_derive(struct guards *guards, const char *path, struct guard_pattern like);
