/* --join: has a holder run a command, and stands for that command towards the caller. */
#pragma once

#include "hold/options.h"

/* Returns the status for main, having reported any failure. `changes` may be NULL. */
int join_run(const struct hold_options *options, struct plan *plan, char *const *command,
             const char *changes);
