/* What the process of a job does. See channel/request.h. */
#pragma once

#include "guest/agent.h"

/* Becomes the command, or returns the job's exit status, having reported any failure. */
int action_perform(const struct text *request, const struct machine *machine);
