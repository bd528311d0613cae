/* The effective policy in a few lines of prose, for a person or a model. No variable's value. */
#pragma once

#include "trace/sandbox.h"

/* `sandbox` is for the process tier alone. The text is safe to print. */
void summary_write(const struct plan *plan, const struct sandbox *sandbox, bool no_exec,
                   struct text *out);
/* The same as one event, with events on. */
void summary_record(const struct plan *plan);
