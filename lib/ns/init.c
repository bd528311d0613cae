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
#include "ns/covers.h"

void message_send(int line, struct message message)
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
            message_send(init->line, (struct message){MESSAGE_STOPPED});
        }
    }
}

static void take_signals(const struct init *init)
{
    struct signalfd_siginfo info;
    while (read(init->child->signals, &info, sizeof(info)) == sizeof(info)) {
        int number = (int)info.ssi_signo;
        if (number == SIGCHLD)
            reap(init);
        else if (number == SIGTTIN || number == SIGTTOU)
            message_send(init->line, (struct message){MESSAGE_WANTS_TERMINAL, number});
        else if (info.ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT))
            message_send(init->line, (struct message){MESSAGE_KEY, number});
    }
}

static int supervise(const struct init *init, int mounts, struct error *error)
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
            kill(init->child->pid, message.value);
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

static int set_up(const struct init *init, int *mounts, struct error *error)
{
    if (setpgid(0, 0) < 0)
        return fail_errno(error, "cannot make a process group");
    if (namespaces_map(init->identity, error) < 0 ||
        (init->loopback && namespaces_raise_loopback(error) < 0))
        return -1;
    if (view_enter(init->view, error) < 0)
        return -1;
    /* Checked once it is watched, so that no change falls in between. */
    if (init->view->mounted.count > 0 &&
        (*mounts = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC)) < 0)
        return fail_errno(error, "cannot watch the mounts");
    if (covers_check(init->view, error) < 0)
        return -1;
    /* This process has the caller's whole environment. */
    return prctl(PR_SET_DUMPABLE, 0L) < 0 ? fail_errno(error, "cannot shield init") : 0;
}

int init_run(const struct init *init, struct error *error)
{
    AUTO_CLOSE int mounts = -1;
    if (set_up(init, &mounts, error) < 0)
        return -1;
    init->child->pid = fork();
    if (init->child->pid < 0)
        return fail_errno(error, "cannot start a process");
    if (init->child->pid == 0)
        return privilege_drop(error) < 0 || child_restore_signals(init->child, error) < 0 ? -1 : 1;

    int result = supervise(init, mounts, error);
    kill_everything();
    if (covers_set_aside(init->view, error) < 0 || result < 0)
        return -1;
    if (init->child->ended)
        message_send(init->line, (struct message){MESSAGE_ENDED, init->child->wait_status});
    return 0;
}
