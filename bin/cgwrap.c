/* cgwrap: runs a command within limits, and ends all that it started. */
#include "base/program.h"
#include "cgroup/keeper.h"
#include "policy/invocation.h"

enum {
    DEFAULT_KILL_AFTER_MS = 2000
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    (void)id, (void)value, (void)error;
    *(bool *)context = true;
    return 0;
}

static const struct usage usage = {
    .synopsis = "[OPTION]... [--] COMMAND [ARG]...",
    .summary = "Run a command within limits on memory, CPU, processes and time, and end all that "
               "it started.",
    .options =
        (const struct option_spec[]){
            {0, "no-timeout", NULL, "leave the policy's time limit to a later program"},
            {0},
        },
    .handler = on_option,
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
    bool untimed = false;
    int status = invocation_parse(&invocation, FOR_CGWRAP, &usage, argc, argv, &untimed, &error);
    if (status == 0)
        return finish_output(0);
    if (status < 0 || invocation_begin(&invocation, &error) < 0)
        return refuse(&error);
    struct kept_job job = job_of(&invocation);
    if (untimed)
        job.timeout_ms = CGROUP_UNLIMITED;
    return keeper_run(&job);
}
