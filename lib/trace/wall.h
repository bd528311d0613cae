/* What cordon-trace gives up before it reads a command's memory or a gateway's events. */
#pragma once

#include "base/effort.h"

/* For one that only hears events: it can open no file. */
MUST_CHECK int trace_wall_for_events(struct best_effort *effort, struct error *error);
/* For one that has attached: it can read files and write none, and attach to nothing more. */
MUST_CHECK int trace_wall_for_tracer(struct best_effort *effort, struct error *error);
