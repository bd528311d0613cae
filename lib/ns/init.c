#include "ns/init.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/packet.h"
#include "base/program.h"
#include "chain/link.h"
#include "gateway/namespace.h"
#include "ns/lift.h"
#include "run/line.h"

enum {
    MOST_HINTS = 3
};

static void reap(const struct init *init)
{
    const struct keeper *keeper = &init->keeper;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) != 0;) {
        if (pid < 0 && errno == ECHILD)
            return;
        if (pid != keeper->command->pid)
            continue;
        if (!WIFSTOPPED(status)) {
            keeper->command->ended = true;
            keeper->command->wait_status = status;
        } else if (WSTOPSIG(status) != SIGTTIN && WSTOPSIG(status) != SIGTTOU &&
                   !keeper->is_frozen) {
            line_send(keeper->line, LINE_STOPPED, init->continued);
        }
    }
}

static void on_signal(void *context, struct caught signal)
{
    struct init *init = context;
    const int number = signal.number;
    if (number == SIGCHLD) {
        reap(init);
    } else if (number == SIGTTIN || number == SIGTTOU) {
        init->awaits_terminal = true;
        line_send(init->keeper.line, LINE_WANTS_TERMINAL, number);
    } else if (signal.from_terminal && (number == SIGINT || number == SIGQUIT)) {
        keeper_thaw(&init->keeper, number);
        line_send(init->keeper.line, LINE_KEY, number);
    }
}

static bool stop_key_is_pending(void)
{
    sigset_t stop;
    siginfo_t info;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    return sigtimedwait(&stop, &info, &(struct timespec){0}) == SIGTSTP &&
           info.si_code == SI_KERNEL;
}

static void obey(struct init *init, struct line_message message)
{
    struct keeper *keeper = &init->keeper;
    if (message.kind == LINE_SUSPEND) {
        kill(0, SIGTSTP);
    } else if (message.kind == LINE_CONTINUE) {
        /* SIGCONT would discard a Ctrl-Z that came just after the terminal was lent. */
        const bool owes_stop = init->awaits_terminal && stop_key_is_pending();
        keeper_thaw(keeper, SIGCONT);
        kill(0, SIGCONT);
        if (owes_stop)
            kill(0, SIGTSTP);
        init->continued = message.value;
        init->awaits_terminal = false;
    } else if (message.kind == LINE_SIGNAL || message.kind == LINE_THAW) {
        if (message.kind == LINE_SIGNAL && !keeper->command->ended)
            kill(keeper->command->pid, message.value);
        keeper_thaw(keeper, message.value);
    } else {
        keeper->front_died = true;
        close(fd_take(&keeper->line));
    }
}

static void watch_own(void *context, struct watch *watch)
{
    const struct init *init = context;
    watch_add(watch, init->keeper.line, POLLIN);
    watch_add(watch, init->keeper.command->signals, POLLIN);
}

static int step_own(void *context, const struct watch *watch, struct error *error)
{
    (void)error;
    struct init *init = context;
    if (watch_ready(watch, init->keeper.line, POLLIN))
        obey(init, line_receive(init->keeper.line));
    if (watch_ready(watch, init->keeper.command->signals, POLLIN))
        relay_all(init->keeper.command->signals, on_signal, init);
    return 0;
}

static int want_history(void *context, struct error *error)
{
    const struct init *init = context;
    (void)error;
    line_send(init->keeper.line, LINE_WANTS_HISTORY, 0);
    return init->history;
}

static int build_view(struct init *init, struct error *error)
{
    init->warden.standins.judge = (struct judge){.connect = want_history, .context = init};
    return view_enter(init->warden.view, error) < 0 ? -1 : warden_start(&init->warden, error);
}

/*
 * A network namespace takes as long to make as half of the view, so the command's process makes it
 * meanwhile. Each side then tells the other that it is ready.
 */
static int prepare_command(const struct init *init, struct error *error)
{
    const struct view *view = init->warden.view;
    const bool has_routes = init->gate != NULL && !init->gate->is_dormant;
    if ((init->network && namespaces_make_network(init->loopback && !has_routes, error) < 0) ||
        (has_routes && namespace_route(error) < 0) ||
        cgroup_enter(&init->keeper.run->group, error) < 0 || link_drop_privilege(error) < 0)
        return -1;
    const enum hearing hearing = warden_hears_writes(view->plan, &view->guards) ? HEARS_WRITES
                                 : lift_is_needed(view)                         ? HEARS_MOVES
                                                                                : HEARS_NOTHING;
    const int offered = intercept_offer(init->peer, hearing, init->warden.hints.refused);
    if (offered > 0)
        hints_hand_on(init->warden.hints.refused);
    if (offered < 0 && errno != EPIPE)
        return fail_errno(error, "cannot listen to the command's system calls");
    return 0;
}

int init_await_view(const struct init *init, struct error *error)
{
    const char *directory = init->warden.view->plan->places.directory;
    char ready = 0;
    if (read(init->peer, &ready, 1) != 1)
        return fail(error, "cannot start the command: the sandbox was not made");
    if (chdir(directory) < 0)
        return fail_errno(error, "cannot enter %s", directory);
    return child_restore_signals(init->keeper.command, error);
}

/* Gives 0 too if the command's process has failed: it has said why, and its status will show. */
static int release_command(struct init *init, struct error *error)
{
    const int peer = init->peer;
    int listener;
    if (!intercept_accept(peer, &listener))
        return shutdown(peer, SHUT_RDWR) < 0 ? fail_errno(error, "cannot start the command") : 0;
    warden_listen(&init->warden, listener);
    /* Or /proc/1/net would show the host's. */
    if ((init->network && namespaces_join_network(init->keeper.command->pid, error) < 0) ||
        (init->gate != NULL && gate_listen(init->gate, &init->keeper, error) < 0))
        return -1;
    init->is_gate_open = init->gate != NULL;
    /* This process has the caller's whole environment, and the host's root. */
    if (prctl(PR_SET_DUMPABLE, 0L) < 0 || write(peer, "", 1) != 1)
        return fail_errno(error, "cannot start the command");
    return 0;
}

/*
 * Forks a process that the kernel will kill before init when memory runs out, since init must
 * live to tidy up. The score is inherited, and the view's /proc is too read-only to change it.
 */
static pid_t fork_expendable(struct cgroup *group, struct error *error)
{
    AUTO_CLOSE int score = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC);
    char own[16];
    const ssize_t length = score < 0 ? -1 : read(score, own, sizeof(own));
    if (length <= 0 || write(score, "1000", 4) < 0)
        return fail_errno(error, "cannot start a process");
    const pid_t pid = cgroup_fork(group, error);
    return pid > 0 && write(score, own, (size_t)length) < 0
               ? fail_errno(error, "cannot start a process")
               : pid;
}

static int keep(struct init *init, struct error *error)
{
    if (build_view(init, error) < 0 || release_command(init, error) < 0) {
        keeper_kill(&init->keeper);
        return -1;
    }
    const struct part parts[] = {warden_part(&init->warden), init->is_gate_open
                                                                 ? gate_in_keeper(init->gate)
                                                                 : (struct part){0}};
    const int result = keeper_keep(&init->keeper, parts, COUNT_OF(parts), error);
    AUTO_STRLIST struct strlist lines = {0};
    struct run *run = init->keeper.run;
    hints_collect_for_root(&init->warden.hints, &lines);
    if (init->is_gate_open)
        gate_finish(init->gate, &lines);
    const bool has_failed = run_was_undisturbed(run) && run->end.status != 0 &&
                            run->end.status != EXIT_SIGNAL_BASE + SIGINT;
    if (init->warden.hints.is_wanted && has_failed)
        hints_collect(&init->warden.hints, init->warden.view, &lines);
    if (init->warden.hints.is_wanted && has_failed && init->is_gate_open &&
        lines.count < MOST_HINTS)
        gate_suspect_tokens(init->gate);
    const bool lists_all = init->is_gate_open && init->gate->settings.audit;
    for (size_t i = 0; i < lines.count && (i < MOST_HINTS || lists_all) && !init->is_quiet; i++)
        report("%s", lines.items[i]);
    return result;
}

static _Noreturn void leave(struct init *init)
{
    /* The cgroup's path is the host's. */
    if (init->keeper.front_died && fchdir(init->warden.view->host) == 0)
        (void)!chroot(".");
    keeper_leave(&init->keeper);
    _exit(0);
}

static int fork_command(struct init *init, int ends[2], struct error *error)
{
    if (namespaces_map(init->identity, error) < 0 || packet_pair(ends, false, error) < 0)
        return -1;
    if (setpgid(0, 0) < 0)
        return fail_errno(error, "cannot make a process group");
    return init->keeper.command->pid = fork_expendable(&init->keeper.run->group, error);
}

int init_run(struct init *init, struct error *error)
{
    struct run *run = init->keeper.run;
    init->keeper.is_init = true;
    init->keeper.own = (struct part){init, watch_own, step_own};
    if (init->gate != NULL)
        gate_leave_front(init->gate);
    int ends[2];
    const pid_t pid = fork_command(init, ends, error);
    if (pid < 0) {
        run_fail(run, error);
        leave(init);
    }
    close(ends[pid == 0]);
    /* It stays open after a failure, so that the command's process dies without a word. */
    init->peer = ends[pid != 0];
    if (pid == 0)
        return prepare_command(init, error);

    if (keep(init, error) < 0)
        run_fail(run, error);
    if (warden_finish(&init->warden, error) < 0)
        run_fail(run, error);
    leave(init);
}
