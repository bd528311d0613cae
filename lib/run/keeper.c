#include "run/keeper.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/program.h"
#include "base/units.h"
#include "run/line.h"
#include "run/tree.h"

enum {
    KILLED = EXIT_SIGNAL_BASE + SIGKILL,
    /* What a link may take to tidy up once its first process is dead. */
    TIDY_MS = 5000,
    /* Files in a tmpfs keep the cgroup full after the command's death. */
    TIDY_BYTES = 8 << 20,
    KILL_ROUND_MS = 10,
    /* A process that changed its user, or that sleeps in a driver, may never die. */
    KILL_PATIENCE_MS = 10000,
    /* A pass misses what is forked meanwhile, but a stopped process forks no more. */
    FREEZE_PASSES = 3,
};

static void signal_all(const struct keeper *keeper, int signal)
{
    if (keeper->is_init)
        kill(-1, signal);
    else
        tree_signal(signal);
}

void keeper_stop(struct keeper *keeper, int status)
{
    keeper->is_stopped = true;
    keeper->run->end.status = status;
}

void keeper_freeze(struct keeper *keeper)
{
    keeper->is_frozen = true;
    for (int pass = 0; pass < FREEZE_PASSES; pass++)
        signal_all(keeper, SIGSTOP);
}

void keeper_thaw(struct keeper *keeper, int signal)
{
    const bool asks_to_end =
        signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT;
    if (!keeper->is_frozen || (!asks_to_end && signal != SIGCONT))
        return;
    keeper->is_frozen = false;
    if (asks_to_end)
        signal_all(keeper, signal);
    signal_all(keeper, SIGCONT);
}

static void watch_limits(void *context, struct watch *watch)
{
    const struct keeper *keeper = context;
    const struct pollfd alarm = cgroup_memory_alarm(&keeper->run->group);
    if (!keeper->run->group.out_of_memory)
        watch_add(watch, alarm.fd, alarm.events);
    if (!keeper->is_past_limits)
        watch_until(watch, keeper->deadline.at_ms);
}

static int keep_limits(void *context, const struct watch *watch, struct error *error)
{
    (void)error;
    struct keeper *keeper = context;
    const struct pollfd alarm = cgroup_memory_alarm(&keeper->run->group);
    if (watch_ready(watch, alarm.fd, alarm.events))
        cgroup_out_of_memory(&keeper->run->group);
    if (keeper->is_past_limits || keeper->deadline.at_ms == 0 ||
        (keeper->command->ended && !keeper->deadline.is_reached) ||
        deadline_step(&keeper->deadline, now_ms()) != SIGTERM)
        return 0;
    /* A link passes the signal on itself. */
    if (keeper->link_is_in_charge)
        kill(keeper->command->pid, SIGTERM);
    else
        signal_all(keeper, SIGTERM);
    signal_all(keeper, SIGCONT);
    return 0;
}

bool keeper_limits_were_kept(struct keeper *keeper)
{
    return !keeper->deadline.is_reached && !cgroup_out_of_memory(&keeper->run->group);
}

/* After the time limit's SIGTERM, all of the tree has the grace, and not just the command. */
static bool goes_on(const struct keeper *keeper)
{
    if (keeper->front_died || keeper->is_stopped ||
        (keeper->run->group.out_of_memory && !keeper->is_past_limits))
        return false;
    return keeper->deadline.is_reached ? keeper->deadline.at_ms != 0 && !tree_is_empty()
                                       : !keeper->command->ended;
}

/* Gives false once the tree is empty or that time has come. */
static bool await_tree(struct keeper *keeper, uint64_t until_ms)
{
    if (tree_is_empty() || now_ms() >= until_ms)
        return false;
    AUTO_WATCH struct watch watch = {0};
    struct error none;
    watch_until(&watch, until_ms);
    (void)!watch_turn(&watch, &keeper->own, 1, &none);
    return true;
}

void keeper_kill(struct keeper *keeper)
{
    const struct cgroup *group = &keeper->run->group;
    if (tree_is_empty())
        return;
    if (keeper->link_is_in_charge) {
        cgroup_spare_memory(group, TIDY_BYTES);
        if (!keeper->command->ended)
            kill(keeper->command->pid, SIGKILL);
        for (const uint64_t until = now_ms() + TIDY_MS; await_tree(keeper, until);)
            continue;
    }
    for (const uint64_t until = now_ms() + KILL_PATIENCE_MS; !tree_is_empty();) {
        if (now_ms() >= until) {
            report("warning: some of the command's processes cannot be killed");
            return;
        }
        cgroup_shut(group);
        signal_all(keeper, SIGKILL);
        await_tree(keeper, now_ms() + KILL_ROUND_MS);
    }
}

static int64_t microseconds(struct timeval time)
{
    return time.tv_sec * 1000000 + time.tv_usec;
}

/* What the cgroup does not count comes from the processes that were reaped. */
static void measure(const struct keeper *keeper, struct run_end *end)
{
    struct rusage reaped = {0};
    getrusage(RUSAGE_CHILDREN, &reaped);
    end->is_measured = true;
    end->wall_ms = (int64_t)(now_ms() - keeper->started_ms);
    end->usage = cgroup_usage(&keeper->run->group);
    end->is_trees_peak = end->usage.peak_bytes >= 0;
    if (!end->is_trees_peak)
        end->usage.peak_bytes = reaped.ru_maxrss * 1024;
    if (end->usage.user_us < 0)
        end->usage.user_us = microseconds(reaped.ru_utime);
    if (end->usage.system_us < 0)
        end->usage.system_us = microseconds(reaped.ru_stime);
}

static struct run_end judge(const struct keeper *keeper)
{
    struct run *run = keeper->run;
    const struct child *command = keeper->command;
    const int status = command->ended ? exit_status_of(command->wait_status) : KILLED;
    if (keeper->deadline.is_reached) {
        report("stopped the command: it reached its time limit of %g s",
               (double)run->timeout_ms / 1000);
        return (struct run_end){.outcome = OUTCOME_TIME_LIMIT, .status = EXIT_TIME_LIMIT};
    }
    if (cgroup_out_of_memory(&run->group)) {
        report("stopped the command: it reached its memory limit of %g MiB",
               (double)run->group.limits.of[CONTROLLER_MEMORY] / (1 << 20));
        return (struct run_end){.outcome = OUTCOME_OUT_OF_MEMORY, .status = KILLED};
    }
    if (keeper->front_died || keeper->is_stopped)
        return (struct run_end){.outcome = OUTCOME_FAILURE,
                                .status = keeper->is_stopped ? run->end.status : KILLED};
    /* The whole host can run short too. */
    if (status == KILLED && cgroup_usage(&run->group).oom_kills > 0)
        return (struct run_end){.outcome = OUTCOME_OUT_OF_MEMORY, .status = KILLED};
    return (struct run_end){.outcome = outcome_of(command->wait_status), .status = status};
}

int keeper_keep(struct keeper *keeper, const struct part *parts, size_t count, struct error *error)
{
    struct run *run = keeper->run;
    VEC(struct part) all = {0};
    for (size_t i = 0; i < count; i++)
        vec_push(&all, parts[i]);
    vec_push(&all, keeper->own);
    vec_push(&all, (struct part){keeper, watch_limits, keep_limits});
    keeper->started_ms = now_ms();
    keeper->deadline = deadline_start(keeper->started_ms, run->timeout_ms, run->kill_after_ms);

    AUTO_WATCH struct watch watch = {0};
    int result = 0;
    while (result == 0 && goes_on(keeper))
        result = watch_turn(&watch, all.items, all.count, error);
    free(all.items);
    if (result < 0)
        keeper_stop(keeper, EXIT_REFUSED);
    keeper_kill(keeper);
    run->end = judge(keeper);
    if (events_fd() >= 0)
        measure(keeper, &run->end);
    return result;
}

void keeper_leave(struct keeper *keeper)
{
    struct run *run = keeper->run;
    const bool is_told = !keeper->front_died && line_send_end(keeper->line, &run->end);
    if (!is_told)
        run_record_end(run);
    /*
     * Else the front does it, since it may have a cgroup to return to. But a SIGKILL to the whole
     * process group can show in the command before it does in the front.
     */
    if (!is_told || (run->end.status == KILLED && !keeper->is_init && !run->group.home.vacated))
        cgroup_remove(&run->group);
}
