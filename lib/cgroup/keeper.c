#include "cgroup/keeper.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/child.h"
#include "base/exec.h"
#include "base/path.h"
#include "base/privilege.h"
#include "base/program.h"
#include "base/units.h"
#include "cgroup/tree.h"

enum {
    /* What a program of the toolchain may take to tidy up once its first process is dead. */
    TIDY_MS = 5000,
    /* Files in a tmpfs keep the cgroup full after the command's death. */
    TIDY_BYTES = 8 << 20,
    KILL_ROUND_MS = 10,
    /* A process that changed its user, or that sleeps in a driver, may never die. */
    KILL_PATIENCE_MS = 10000,
};

struct keeper {
    const struct kept_job *job;
    struct cgroup group;
    /* The keeper's child is the command, and the front's is the keeper. */
    struct child child;
    /* A pipe's writing end that only the front reads, or -1 in the front. */
    int lifeline;
    bool front_died;
    uint64_t started_ms;
};

static int set_rlimit(unsigned resource, uint64_t most, const char *name, struct error *error)
{
    if (most == CGROUP_UNLIMITED)
        return 0;
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return fail_errno(error, "cannot limit %s", name);
    limit.rlim_cur = limit.rlim_max = most < limit.rlim_max ? most : limit.rlim_max;
    return setrlimit(resource, &limit) < 0 ? fail_errno(error, "cannot limit %s", name) : 0;
}

static bool runs_toolchain(const struct kept_job *job)
{
    AUTO_FREE char *tool = chain_next(job->argv[0]);
    return tool != NULL;
}

/* llwrap and scwrap leave no process of their own, so waiting would serve only the command's. */
static bool may_tidy(const struct kept_job *job)
{
    return runs_toolchain(job) && !str_list_has("llwrap,scwrap", ',', path_base(job->argv[0]));
}

static int become_command(const struct keeper *keeper)
{
    const struct kept_job *job = keeper->job;
    struct error error;
    if (cgroup_enter(&keeper->group, &error) < 0 || child_enter(&keeper->child, &error) < 0 ||
        set_rlimit(RLIMIT_FSIZE, job->file_size, "file-size", &error) < 0 ||
        set_rlimit(RLIMIT_NOFILE, job->open_files, "open-files", &error) < 0)
        return refuse(&error);
    /* The toolchain's programs may need root's capabilities, and drop them in their turn. */
    if (geteuid() == 0 && !runs_toolchain(job) && privilege_drop(&error) < 0)
        return refuse(&error);
    return exec_command(job->argv);
}

static uint64_t after(uint64_t start_ms, uint64_t duration_ms)
{
    return duration_ms > UINT64_MAX - start_ms ? UINT64_MAX : start_ms + duration_ms;
}

/* Sleeps until something happens, and handles signals. False once the deadline has passed. */
static bool step(struct keeper *keeper, uint64_t deadline_ms)
{
    const uint64_t now = now_ms();
    if (now >= deadline_ms)
        return false;
    struct pollfd watched[] = {
        {.fd = keeper->child.signals, .events = POLLIN},
        {.fd = keeper->front_died ? -1 : keeper->lifeline},
        cgroup_memory_alarm(&keeper->group),
    };
    if (keeper->group.out_of_memory)
        watched[2].fd = -1;
    poll(watched, COUNT_OF(watched),
         deadline_ms - now > INT_MAX ? INT_MAX : (int)(deadline_ms - now));
    keeper->front_died |= watched[1].revents != 0;
    if (watched[2].revents != 0)
        cgroup_out_of_memory(&keeper->group);
    child_step(&keeper->child);
    return true;
}

static bool must_kill(const struct keeper *keeper)
{
    return keeper->front_died || keeper->group.out_of_memory;
}

/* Asks the tree to end, and waits. The toolchain's programs pass a signal on themselves. */
static void terminate(struct keeper *keeper)
{
    if (runs_toolchain(keeper->job))
        kill(keeper->child.pid, SIGTERM);
    else
        tree_signal(SIGTERM);
    tree_signal(SIGCONT);
    const uint64_t deadline = after(now_ms(), keeper->job->kill_after_ms);
    while (!tree_is_empty() && !must_kill(keeper) && step(keeper, deadline))
        continue;
}

static void kill_tree(struct keeper *keeper)
{
    if (tree_is_empty())
        return;
    const bool tidies = may_tidy(keeper->job);
    if (tidies)
        cgroup_spare_memory(&keeper->group, TIDY_BYTES);
    if (!keeper->child.ended)
        kill(keeper->child.pid, SIGKILL);
    uint64_t deadline = now_ms() + (tidies ? TIDY_MS : 0);
    while (!tree_is_empty() && step(keeper, deadline))
        continue;

    for (deadline = now_ms() + KILL_PATIENCE_MS; !tree_is_empty();) {
        if (now_ms() >= deadline) {
            report("warning: some of the command's processes cannot be killed");
            return;
        }
        cgroup_shut(&keeper->group);
        tree_signal(SIGKILL);
        step(keeper, now_ms() + KILL_ROUND_MS);
    }
}

static int64_t microseconds(struct timeval time)
{
    return time.tv_sec * 1000000 + time.tv_usec;
}

/* What the cgroup does not count comes from the processes that were reaped. */
static void record_end(const struct keeper *keeper, enum outcome outcome, int status)
{
    if (events_fd() < 0)
        return;
    const struct cgroup_usage used = cgroup_usage(&keeper->group);
    struct rusage reaped = {0};
    getrusage(RUSAGE_CHILDREN, &reaped);
    const int64_t user = used.user_us >= 0 ? used.user_us : microseconds(reaped.ru_utime);
    const int64_t system = used.system_us >= 0 ? used.system_us : microseconds(reaped.ru_stime);

    struct event event = event_begin_end(outcome, status);
    event_number(&event, "wall_ms", (int64_t)(now_ms() - keeper->started_ms));
    event_number(&event, "cpu_us", user + system);
    event_number(&event, "user_us", user);
    event_number(&event, "system_us", system);
    event_number(&event, "peak_memory",
                 used.peak_bytes >= 0 ? used.peak_bytes : reaped.ru_maxrss * 1024);
    event_string(&event, "peak_of", used.peak_bytes >= 0 ? "tree" : "process");
    if (used.refused_forks >= 0)
        event_number(&event, "refused_forks", used.refused_forks);
    event_end(&event);
}

static int conclude(struct keeper *keeper, bool timed_out)
{
    const int killed = EXIT_SIGNAL_BASE + SIGKILL;
    int status = keeper->child.ended ? exit_status_of(keeper->child.wait_status) : killed;
    if (timed_out) {
        record_end(keeper, OUTCOME_TIME_LIMIT, EXIT_TIME_LIMIT);
        report("stopped the command: it reached its time limit of %g s",
               (double)keeper->job->timeout_ms / 1000);
        return EXIT_TIME_LIMIT;
    }
    if (cgroup_out_of_memory(&keeper->group)) {
        record_end(keeper, OUTCOME_OUT_OF_MEMORY, killed);
        report("stopped the command: it reached its memory limit of %g MiB",
               (double)keeper->group.limits.of[CONTROLLER_MEMORY] / (1 << 20));
        return killed;
    }
    if (keeper->front_died)
        record_end(keeper, OUTCOME_FAILURE, killed);
    else if (status == killed && cgroup_usage(&keeper->group).oom_kills > 0)
        record_end(keeper, OUTCOME_OUT_OF_MEMORY, killed);
    else
        record_end(keeper, outcome_of(keeper->child.wait_status), status);
    return status;
}

static int give_up(struct keeper *keeper, const struct error *error)
{
    record_end(keeper, OUTCOME_FAILURE, EXIT_REFUSED);
    if (keeper->lifeline < 0)
        cgroup_remove(&keeper->group);
    return refuse(error);
}

static int become_keeper(struct keeper *keeper)
{
    struct error error;
    struct child *command = &keeper->child;
    command->parent = getpid();
    if (tree_adopt_orphans(&error) < 0 || (command->pid = cgroup_fork(&keeper->group, &error)) < 0)
        return give_up(keeper, &error);
    if (command->pid == 0)
        return become_command(keeper);

    /* A session, not just a group: a parent in the session would keep a job from being orphaned. */
    setsid();
    /* Killing by name must leave one of the two. */
    prctl(PR_SET_NAME, "cordon-keeper");
    (void)!write(keeper->lifeline, &command->pid, sizeof(command->pid));

    const uint64_t deadline = after(keeper->started_ms, keeper->job->timeout_ms);
    bool timed_out = false;
    while (!command->ended && !must_kill(keeper) && !timed_out)
        timed_out = !step(keeper, deadline) && !child_step(command);
    if (timed_out)
        terminate(keeper);
    kill_tree(keeper);
    int status = conclude(keeper, timed_out);
    /*
     * Else the front does it, since it may have a cgroup to return to. But a SIGKILL to the whole
     * process group can show in the command before it does in the front.
     */
    if (keeper->front_died || (status == EXIT_SIGNAL_BASE + SIGKILL && !keeper->group.home.vacated))
        cgroup_remove(&keeper->group);
    return status;
}

static int stay_in_front(struct keeper *front, int lifeline, bool adopts)
{
    cgroup_sweep(&front->group);
    /*
     * child_step forwards nothing that `parent` sent. Here that is to be the command, which gets
     * its own copy of what it sends to its process group.
     */
    (void)!read(lifeline, &front->child.parent, sizeof(front->child.parent));
    child_wait(&front->child, -1);

    if (WIFSIGNALED(front->child.wait_status)) {
        if (adopts)
            kill_tree(front);
        struct error error;
        error_set(&error, "stopped the command: its keeper process was killed");
        return give_up(front, &error);
    }
    cgroup_remove(&front->group);
    return child_finish(&front->child, WEXITSTATUS(front->child.wait_status));
}

int keeper_run(const struct kept_job *job)
{
    struct keeper keeper = {
        .job = job,
        .lifeline = -1,
        .started_ms = now_ms(),
    };
    struct error error;
    /* A shell can leave this process children of its own, which are not the command's to lose. */
    const bool adopts = tree_is_empty();
    if (cgroup_create(&keeper.group, &job->limits, job->effort, &error) < 0 ||
        child_prepare(&keeper.child, &error) < 0)
        return give_up(&keeper, &error);

    int ends[2];
    if ((adopts && prctl(PR_SET_CHILD_SUBREAPER, 1) < 0) || pipe2(ends, O_CLOEXEC) < 0 ||
        (keeper.child.pid = fork()) < 0) {
        error_set_errno(&error, "cannot start a process");
        return give_up(&keeper, &error);
    }
    if (keeper.child.pid > 0) {
        close(ends[1]);
        return stay_in_front(&keeper, ends[0], adopts);
    }
    close(ends[0]);
    keeper.lifeline = ends[1];
    keeper.started_ms = now_ms();
    return become_keeper(&keeper);
}
