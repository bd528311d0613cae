/* The wall around a process that reads what a sandbox sends to the network. */
#pragma once

#include "base/effort.h"

/*
 * Gives up all that it can do without: privileges, files other than the resolver's, and most system
 * calls. `more_calls` is a list of those that it keeps.
 */
MUST_CHECK int gateway_confine(struct best_effort *effort, const char *more_calls,
                               struct error *error);
