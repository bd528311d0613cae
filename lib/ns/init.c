#include "ns/init.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/privilege.h"
#include "base/program.h"
#include "ns/covers.h"

void line_send(int line, struct message message)
{
    /* Neither side may stall on the other, which could be stopped. */
    send(line, &message, sizeof(message), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void reap(const struct init *init)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid != init->child->pid)
            continue;
        if (!WIFSTOPPED(status)) {
            init->child->ended = true;
            init->child->wait_status = status;
        } else if (WSTOPSIG(status) != SIGTTIN && WSTOPSIG(status) != SIGTTOU) {
            line_send(init->line, (struct message){MESSAGE_STOPPED, init->continued});
        }
    }
}

static void take_signals(struct init *init)
{
    struct signalfd_siginfo info;
    while (read(init->child->signals, &info, sizeof(info)) == sizeof(info)) {
        int number = (int)info.ssi_signo;
        if (number == SIGCHLD) {
            reap(init);
        } else if (number == SIGTTIN || number == SIGTTOU) {
            init->awaits_terminal = true;
            line_send(init->line, (struct message){MESSAGE_WANTS_TERMINAL, number});
        } else if (info.ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT)) {
            line_send(init->line, (struct message){MESSAGE_KEY, number});
        }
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

static void obey(struct init *init, struct message message)
{
    if (message.kind == MESSAGE_SUSPEND) {
        kill(0, SIGTSTP);
    } else if (message.kind == MESSAGE_CONTINUE) {
        /* SIGCONT would discard a Ctrl-Z that came just after the terminal was lent. */
        const bool owes_stop = init->awaits_terminal && stop_key_is_pending();
        kill(0, SIGCONT);
        if (owes_stop)
            kill(0, SIGTSTP);
        init->continued = message.value;
        init->awaits_terminal = false;
    } else {
        kill(init->child->pid, message.value);
    }
}

static int supervise(struct init *init, int mounts, struct error *error)
{
    struct pollfd watched[] = {
        {mounts, POLLPRI}, {init->line, POLLIN}, {init->child->signals, POLLIN}};
    while (!init->child->ended) {
        if (poll(watched, COUNT_OF(watched), -1) < 0 && errno != EINTR)
            return fail_errno(error, "cannot wait for the command");
        if (watched[0].revents != 0 && covers_check(init->view, error) < 0)
            return -1;
        if (watched[1].revents != 0) {
            struct message message;
            if (read(init->line, &message, sizeof(message)) != sizeof(message))
                return 0;
            obey(init, message);
        }
        take_signals(init);
    }
    return 0;
}

static void kill_everything(void)
{
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR)
        continue;
}

static int build_view(const struct init *init, int *mounts, struct error *error)
{
    if (view_enter(init->view, error) < 0)
        return -1;
    /* Checked once it is watched, so that no change falls in between. */
    if (init->view->mounted.count > 0 &&
        (*mounts = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC)) < 0)
        return fail_errno(error, "cannot watch the mounts");
    return covers_check(init->view, error);
}

/*
 * A network namespace takes as long to make as half of the view, so the command's process makes it
 * meanwhile. Each side then tells the other that it is ready.
 */
static int prepare_command(const struct init *init, int peer, struct error *error)
{
    if (init->network && namespaces_make_network(init->loopback, error) < 0)
        return -1;
    char ready = 0;
    if (privilege_drop(error) < 0)
        return -1;
    if (write(peer, &ready, 1) != 1 || read(peer, &ready, 1) != 1)
        return fail(error, "cannot start the command: the sandbox was not made");
    if (chdir(init->view->directory) < 0)
        return fail_errno(error, "cannot enter %s", init->view->directory);
    return child_restore_signals(init->child, error);
}

/* Gives 0 too if the command's process has failed: it has said why, and its status will show. */
static int release_command(const struct init *init, int peer, struct error *error)
{
    char ready = 0;
    if (read(peer, &ready, 1) != 1)
        return shutdown(peer, SHUT_RDWR) < 0 ? fail_errno(error, "cannot start the command") : 0;
    /* Or /proc/1/net would show the host's. */
    if (init->network && namespaces_join_network(init->child->pid, error) < 0)
        return -1;
    /* This process has the caller's whole environment. */
    if (prctl(PR_SET_DUMPABLE, 0L) < 0 || write(peer, &ready, 1) != 1)
        return fail_errno(error, "cannot start the command");
    return 0;
}

/*
 * Forks a process that the kernel will kill before init when memory runs out, since init must
 * live to tidy up. The score is inherited, and the view's /proc is too read-only to change it.
 */
static pid_t fork_expendable(void)
{
    AUTO_CLOSE int score = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC);
    char own[16];
    ssize_t length = score < 0 ? -1 : read(score, own, sizeof(own));
    if (length <= 0 || write(score, "1000", 4) < 0)
        return -1;
    pid_t pid = fork();
    return pid > 0 && write(score, own, (size_t)length) < 0 ? -1 : pid;
}

int init_run(struct init *init, struct error *error)
{
    int ends[2];
    if (namespaces_map(init->identity, error) < 0)
        return -1;
    if (setpgid(0, 0) < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ||
        (init->child->pid = fork_expendable()) < 0)
        return fail_errno(error, "cannot start a process");
    const bool is_command = init->child->pid == 0;
    close(ends[is_command]);
    /* It stays open after a failure, so that the command's process dies without a word. */
    const int peer = ends[!is_command];
    if (is_command)
        return prepare_command(init, peer, error) < 0 ? -1 : 1;

    AUTO_CLOSE int mounts = -1;
    int result = build_view(init, &mounts, error) < 0 || release_command(init, peer, error) < 0
                     ? -1
                     : supervise(init, mounts, error);
    kill_everything();
    struct error later;
    if (init->view->entered && covers_set_aside(init->view, &later) < 0) {
        if (result < 0)
            report("%s", error->text);
        *error = later;
        return -1;
    }
    if (result == 0 && init->child->ended)
        line_send(init->line, (struct message){MESSAGE_ENDED, init->child->wait_status});
    return result;
}
