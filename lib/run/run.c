#include "run/run.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/deadline.h"
#include "base/program.h"
#include "chain/duties.h"
#include "chain/limits.h"

void run_init(struct run *run)
{
    *run = (struct run){
        .group = CGROUP_NONE,
        .kill_after_ms = DEFAULT_KILL_AFTER_MS,
        .front = getpid(),
        .end = {.outcome = OUTCOME_FAILURE, .status = EXIT_REFUSED},
    };
}

static uint64_t take(const struct plan *plan, enum key key, enum limiting which, uint64_t otherwise)
{
    const struct rule *rule = plan_last(plan, key);
    if (rule == NULL || (which == LIMITING_UNMET && duty_is_met(rule)))
        return otherwise;
    duties_meet_key(plan, key);
    return rule->number;
}

int run_limit(struct run *run, struct plan *plan, enum limiting which, struct error *error)
{
    if (which != LIMITING_ALL_BUT_TIME) {
        run->timeout_ms = take(plan, KEY_TIMEOUT, which, 0);
        run->kill_after_ms = take(plan, KEY_KILL_AFTER, LIMITING_ALL, DEFAULT_KILL_AFTER_MS);
    }
    limits_defer(RLIMIT_FSIZE, take(plan, KEY_FILE_SIZE, which, UINT64_MAX));
    limits_defer(RLIMIT_NOFILE, take(plan, KEY_OPEN_FILES, which, UINT64_MAX));
    const struct cgroup_limits limits = {
        .of[CONTROLLER_MEMORY] = take(plan, KEY_MEMORY, which, CGROUP_UNLIMITED),
        .of[CONTROLLER_CPU] = take(plan, KEY_CPUS, which, CGROUP_UNLIMITED),
        .of[CONTROLLER_PIDS] = take(plan, KEY_PIDS, which, CGROUP_UNLIMITED),
    };
    return cgroup_create(&run->group, &limits, &plan->effort, error);
}

bool run_is_limited(const struct run *run)
{
    return run->timeout_ms != 0 || cgroup_exists(&run->group);
}

bool run_was_undisturbed(const struct run *run)
{
    return run->end.outcome == OUTCOME_EXIT || run->end.outcome == OUTCOME_SIGNAL;
}

void run_fail(struct run *run, const struct error *error)
{
    if (error != NULL && *error->text != '\0')
        refuse(error);
    run->end.outcome = OUTCOME_FAILURE;
    run->end.status = EXIT_REFUSED;
}

void run_record_end(const struct run *run)
{
    const struct run_end *end = &run->end;
    struct event event = event_begin_end(end->outcome, end->status);
    if (end->is_measured) {
        event_number(&event, "wall_ms", end->wall_ms);
        event_number(&event, "cpu_us", end->usage.user_us + end->usage.system_us);
        event_number(&event, "user_us", end->usage.user_us);
        event_number(&event, "system_us", end->usage.system_us);
        event_number(&event, "peak_memory", end->usage.peak_bytes);
        event_string(&event, "peak_of", end->is_trees_peak ? "tree" : "process");
        if (end->usage.refused_forks >= 0)
            event_number(&event, "refused_forks", end->usage.refused_forks);
    }
    event_end(&event);
}

int run_conclude(struct run *run, const struct child *signals)
{
    cgroup_remove(&run->group);
    run_record_end(run);
    return child_finish(signals, run->end.status);
}
