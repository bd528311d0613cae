#include "run/pair.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/notes.h"
#include "base/packet.h"
#include "base/program.h"
#include "chain/exec.h"
#include "chain/limits.h"
#include "run/line.h"
#include "run/tree.h"

static void watch_own(void *context, struct watch *watch)
{
    const struct pair *pair = context;
    watch_add(watch, pair->child.signals, POLLIN);
    watch_add(watch, pair->keeper.line, POLLIN);
    watch_add(watch, pair->limits, POLLIN);
}

static void serve_link(struct pair *pair)
{
    char request;
    struct packet packet = {.bytes = &request, .size = 1};
    if (packet_receive(pair->limits, &packet, MSG_DONTWAIT) <= 0) {
        close(fd_take(&pair->limits));
        return;
    }
    cgroup_release(&pair->run->group, packet.sender);
    pair->keeper.is_past_limits |= request == LIMITS_END;
    const char were_kept = (char)keeper_limits_were_kept(&pair->keeper);
    send(pair->limits, &were_kept, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void deliver(void *context, struct caught signal)
{
    struct pair *pair = context;
    keeper_thaw(&pair->keeper, signal.number);
    child_deliver(&pair->child, signal);
}

static int step_own(void *context, const struct watch *watch, struct error *error)
{
    (void)error;
    struct pair *pair = context;
    /* The front says nothing. */
    if (watch_ready(watch, pair->keeper.line, POLLIN)) {
        pair->keeper.front_died = true;
        close(fd_take(&pair->keeper.line));
    }
    if (watch_ready(watch, pair->limits, POLLIN))
        serve_link(pair);
    /* The line closes when the links have all become the command. */
    pair->keeper.link_is_in_charge = pair->limits >= 0;
    if (watch_ready(watch, pair->child.signals, POLLIN))
        relay_all(pair->child.signals, deliver, pair);
    return 0;
}

int pair_fork(struct pair *pair, struct run *run, struct error *error)
{
    *pair = (struct pair){
        .run = run,
        .keeper = {.run = run, .command = &pair->child, .own = {pair, watch_own, step_own}},
        .limits = -1,
        .adopts = tree_is_empty(),
    };
    int ends[2];
    if (child_prepare(&pair->child, error) < 0 || child_expect_repeats(&pair->child, error) < 0 ||
        packet_pair(ends, false, error) < 0)
        return -1;
    if ((pair->adopts && prctl(PR_SET_CHILD_SUBREAPER, 1L) < 0) || (pair->child.pid = fork()) < 0)
        return fail_errno(error, "cannot start a process");
    const bool is_front = pair->child.pid > 0;
    close(ends[is_front]);
    pair->keeper.line = ends[!is_front];
    if (!is_front)
        pair->child.parent = getpid();
    return is_front;
}

static void watch_front(void *context, struct watch *watch)
{
    const struct pair *pair = context;
    watch_add(watch, pair->keeper.line, POLLIN);
    if (pair->has_started || pair->has_end || pair->keeper.line < 0)
        watch_add(watch, pair->child.signals, POLLIN);
}

static int step_front(void *context, const struct watch *watch, struct error *error)
{
    (void)error;
    struct pair *pair = context;
    if (watch_ready(watch, pair->child.signals, POLLIN))
        child_step(&pair->child);
    if (!watch_ready(watch, pair->keeper.line, POLLIN))
        return 0;
    const struct line_message message = line_receive(pair->keeper.line);
    if (message.kind == LINE_STARTED) {
        /* child_step forwards nothing from `parent`: the command has its own copy of that. */
        pair->child.parent = message.value;
        pair->has_started = true;
    } else if (message.kind == LINE_ENDED) {
        pair->run->end = message.end;
        pair->has_end = true;
    } else {
        close(fd_take(&pair->keeper.line));
    }
    return 0;
}

void pair_stay_in_front(struct pair *pair, struct part one, struct part other)
{
    const struct part parts[] = {{pair, watch_front, step_front}, one, other};
    AUTO_WATCH struct watch watch = {0};
    struct error error;
    cgroup_sweep(&pair->run->group);
    while ((pair->keeper.line >= 0 && !pair->has_end) || !pair->child.ended) {
        if (watch_turn(&watch, parts, COUNT_OF(parts), &error) < 0)
            refuse(&error);
    }
    if (pair->has_end)
        return;
    if (pair->adopts)
        keeper_kill(&pair->keeper);
    error_set(&error, "stopped the command: its keeper process was killed");
    run_fail(pair->run, &error);
}

int pair_start_command(struct pair *pair, char *const *command, bool offers_release,
                       int (*prepare)(char *const *command, struct error *error),
                       struct error *error)
{
    int ends[2] = {-1, -1};
    struct cgroup *group = &pair->run->group;
    if ((offers_release && packet_pair(ends, true, error) < 0) || tree_adopt_orphans(error) < 0 ||
        (pair->child.pid = cgroup_fork(group, error)) < 0)
        return -1;
    if (pair->child.pid == 0) {
        if (offers_release)
            note_set_fd(NOTE_LIMITS_LINE, ends[1]);
        exec_without_privilege();
        const bool is_ready = cgroup_enter(group, error) == 0 &&
                              (prepare == NULL || prepare(command, error) == 0) &&
                              child_enter(&pair->child, error) == 0;
        _exit(is_ready ? exec_command(command) : refuse(error));
    }
    pair->limits = ends[0];
    cleanup_close(&ends[1]);
    /* A session, not just a group: a parent in the session would keep a job from being orphaned. */
    setsid();
    /* Killing by name must leave one of the two. */
    prctl(PR_SET_NAME, "cordon-keeper");
    line_send(pair->keeper.line, LINE_STARTED, pair->child.pid);
    return 0;
}

int pair_run(struct run *run, char *const *command)
{
    struct pair pair;
    struct error error;
    const int role = pair_fork(&pair, run, &error);
    if (role == 0) {
        if (pair_start_command(&pair, command, true, NULL, &error) < 0 ||
            keeper_keep(&pair.keeper, NULL, 0, &error) < 0)
            run_fail(run, &error);
        keeper_leave(&pair.keeper);
        _exit(0);
    }
    if (role < 0)
        run_fail(run, &error);
    else
        pair_stay_in_front(&pair, (struct part){0}, (struct part){0});
    return run_conclude(run, &pair.child);
}
