#include "channel/ending.h"

#include <errno.h>

#include "base/program.h"

int job_status(const struct job *job, enum outcome *outcome)
{
    static const enum outcome outcomes[] = {
        [ENDING_EXIT] = OUTCOME_EXIT,
        [ENDING_SIGNAL] = OUTCOME_SIGNAL,
        [ENDING_OUT_OF_MEMORY] = OUTCOME_OUT_OF_MEMORY,
    };
    *outcome = outcomes[job->ending];
    return job->code + (job->ending == ENDING_EXIT ? 0 : EXIT_SIGNAL_BASE);
}

int job_check_outputs(const struct job *job, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(job->output); i++) {
        errno = job->output[i].failure;
        if (errno != 0 && errno != EPIPE && errno != EBADF && errno != ECONNRESET)
            return fail_errno(error, "cannot write the command's %s", i ? "errors" : "output");
    }
    /* Of an input that never could be read, the command has had its own error. */
    errno = job->input.failure;
    if (errno != 0 && errno != EBADF && errno != EISDIR)
        return fail_errno(error, "cannot read the command's input");
    return 0;
}

int job_check_own(const struct job *job, struct error *error)
{
    errno = job->output[0].failure;
    if (errno != 0 && errno != EBADF)
        return fail_errno(error, "cannot keep what the guest sent");
    if (job->ending == ENDING_OUT_OF_MEMORY)
        return fail(error, "the guest ran out of memory; raise --ram");
    if (job->ending == ENDING_SIGNAL)
        return fail(error, "signal %d ended a part of the guest's init", job->code);
    return job->code != 0 ? fail(error, "%s", "") : 0;
}
