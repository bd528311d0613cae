/* What a complete job's ending means to the user. */
#pragma once

#include "base/events.h"
#include "channel/client.h"

/* A command's status as a shell gives it. */
int job_status(const struct job *job, enum outcome *outcome);
/*
 * Fails if an output was lost, or the input cut short. A reader that has gone, or was never there,
 * is the command's own affair, as it is outside.
 */
MUST_CHECK int job_check_outputs(const struct job *job, struct error *error);
/* For a job of the agent's own. That says on stream 2 why it fails, and then the error is empty. */
MUST_CHECK int job_check_own(const struct job *job, struct error *error);
