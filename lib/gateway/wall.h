/* The wall around a process that reads what a sandbox sends to the network. */
#pragma once

#include "base/effort.h"

/*
 * Gives up all that it can do without: privileges, files other than the resolver's, and most system
 * calls. `more_calls` is a list of those that it keeps.
 */
MUST_CHECK int gateway_confine(struct best_effort *effort, const char *more_calls,
                               struct error *error);
/* The same for the opener, which keeps no file and can make no socket. */
MUST_CHECK int opener_confine(struct best_effort *effort, struct error *error);
/* No core file, no debugger, and no reading of its memory by its own user. */
MUST_CHECK int wall_forbid_dumps(struct error *error);
