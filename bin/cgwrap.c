/* cgwrap: runs a command within limits, and ends all that it started. */
#include "base/program.h"
#include "cgroup/keeper.h"
#include "policy/invocation.h"

enum {
    DEFAULT_KILL_AFTER_MS = 2000
};

static const struct usage usage = {
    .synopsis = "[OPTION]... [--] COMMAND [ARG]...",
    .summary = "Run a command within limits on memory, CPU, processes and time, and end all that "
               "it started.",
};

static struct kept_job job_of(struct invocation *invocation)
{
    const struct policy *policy = &invocation->policy;
    return (struct kept_job){
        .argv = invocation->operands,
        .effort = &invocation->effort,
        .limits.of[CONTROLLER_MEMORY] = policy_number(policy, KEY_MEMORY, CGROUP_UNLIMITED),
        .limits.of[CONTROLLER_CPU] = policy_number(policy, KEY_CPUS, CGROUP_UNLIMITED),
        .limits.of[CONTROLLER_PIDS] = policy_number(policy, KEY_PIDS, CGROUP_UNLIMITED),
        .timeout_ms = policy_number(policy, KEY_TIMEOUT, CGROUP_UNLIMITED),
        .kill_after_ms = policy_number(policy, KEY_KILL_AFTER, DEFAULT_KILL_AFTER_MS),
        .file_size = policy_number(policy, KEY_FILE_SIZE, CGROUP_UNLIMITED),
        .open_files = policy_number(policy, KEY_OPEN_FILES, CGROUP_UNLIMITED),
    };
}

int main(int argc, char **argv)
{
    struct error error;
    AUTO_INVOCATION struct invocation invocation = {0};
    if (program_start("cgwrap", &error) < 0)
        return refuse(&error);
    int status = invocation_parse(&invocation, FOR_CGWRAP, &usage, argc, argv, NULL, &error);
    if (status == 0)
        return finish_output(0);
    if (status < 0 || invocation_begin(&invocation, &error) < 0)
        return refuse(&error);
    const struct kept_job job = job_of(&invocation);
    return keeper_run(&job);
}
