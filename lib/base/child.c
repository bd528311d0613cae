#include "base/child.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/program.h"
#include "base/units.h"

int child_prepare(struct child *child, struct error *error)
{
    *child = (struct child){.pid = -1, .signals = -1, .parent = getpid()};

    /* Faults are this process's own, and a background job must stop when it uses the terminal. */
    static const int left[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGTTIN, SIGTTOU};
    sigset_t taken;
    sigfillset(&taken);
    for (size_t i = 0; i < COUNT_OF(left); i++)
        sigdelset(&taken, left[i]);

    /* An ignored SIGCHLD would discard the child's status. */
    struct sigaction old;
    if (sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &old) < 0 ||
        sigprocmask(SIG_BLOCK, &taken, &child->caller_mask) < 0)
        return fail_errno(error, "cannot take over signals");
    child->caller_ignored_sigchld = old.sa_handler == SIG_IGN;
    child->signals = signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC);
    return child->signals < 0 ? fail_errno(error, "cannot take over signals") : 0;
}

int child_restore_signals(const struct child *child, struct error *error)
{
    if ((child->caller_ignored_sigchld && signal(SIGCHLD, SIG_IGN) == SIG_ERR) ||
        sigprocmask(SIG_SETMASK, &child->caller_mask, NULL) < 0)
        return fail_errno(error, "cannot restore signals");
    return 0;
}

int child_enter(const struct child *child, struct error *error)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return fail_errno(error, "cannot tie the command to its parent");
    if (getppid() != child->parent)
        return fail(error, "the parent died before the command started");
    return child_restore_signals(child, error);
}

pid_t child_fork(struct child *child, struct error *error)
{
    if (child_prepare(child, error) < 0)
        return -1;
    child->pid = fork();
    if (child->pid < 0)
        return fail_errno(error, "cannot start a process");
    if (child->pid == 0 && child_enter(child, error) < 0)
        return -1;
    return child->pid;
}

static void take_default_action(int number)
{
    sigset_t only;
    sigset_t before;
    sigemptyset(&only);
    sigaddset(&only, number);
    kill(getpid(), number);
    sigprocmask(SIG_UNBLOCK, &only, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

void stop_self(int signal)
{
    take_default_action(signal);
}

static void reap(struct child *child)
{
    int status;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
        if (pid == child->pid) {
            child->ended = true;
            child->wait_status = status;
            child->usage = usage;
        }
    }
}

static bool should_forward(const struct child *child, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    /* The terminal sends these to the whole group, the child included. */
    if (info->ssi_code == SI_KERNEL)
        return number != SIGINT && number != SIGQUIT && number != SIGTSTP && number != SIGWINCH;
    /* Neither the child's signal to its own group, nor the SIGPIPE of a write of ours. */
    return (pid_t)info->ssi_pid != child->pid && (pid_t)info->ssi_pid != child->parent;
}

bool child_step(struct child *child)
{
    struct signalfd_siginfo info;
    while (read(child->signals, &info, sizeof(info)) == sizeof(info)) {
        int number = (int)info.ssi_signo;
        bool forward = should_forward(child, &info);
        if (number == SIGCHLD)
            reap(child);
        else if (forward && !child->ended && child->pid > 0)
            kill(child->pid, number);
        if (number == SIGINT && !forward)
            child->interrupted = true;
        if (number == SIGTSTP)
            stop_self(SIGTSTP);
    }
    return child->ended;
}

bool child_wait(struct child *child, int timeout_ms)
{
    const uint64_t start = now_ms();
    while (!child->ended) {
        int64_t left = timeout_ms < 0 ? -1 : timeout_ms - (int64_t)(now_ms() - start);
        if (timeout_ms >= 0 && left <= 0)
            return child_step(child);
        poll(&(struct pollfd){.fd = child->signals, .events = POLLIN}, 1, (int)left);
        child_step(child);
    }
    return true;
}

int exit_status_of(int wait_status)
{
    return WIFSIGNALED(wait_status) ? EXIT_SIGNAL_BASE + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}

enum outcome outcome_of(int wait_status)
{
    return WIFSIGNALED(wait_status) ? OUTCOME_SIGNAL : OUTCOME_EXIT;
}

int child_finish(const struct child *child, int status)
{
    if (child->interrupted && status == EXIT_SIGNAL_BASE + SIGINT)
        take_default_action(SIGINT);
    return status;
}
