#include "base/child.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/notes.h"
#include "base/program.h"
#include "base/units.h"

/* An empty file that the links of a chain share. Its offset is the pid of the one that repeats. */
#define NOTE_REPEATER "repeater"

int child_prepare(struct child *child, struct error *error)
{
    *child = (struct child){.pid = -1, .signals = -1, .parent = getpid(), .repeater = -1};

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

int child_expect_repeats(struct child *child, struct error *error)
{
    if (note_get_fd(NOTE_REPEATER) < 0)
        note_set_fd(NOTE_REPEATER, memfd_create("repeater", MFD_CLOEXEC));
    child->repeater = note_get_fd(NOTE_REPEATER);
    return child->repeater < 0 ? fail_errno(error, "cannot make a file in memory") : 0;
}

void child_announce_repeats(void)
{
    AUTO_CLOSE int shared = note_take_fd(NOTE_REPEATER);
    if (shared >= 0)
        lseek(shared, getpid(), SEEK_SET);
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
    if (child_prepare(child, error) < 0 || child_expect_repeats(child, error) < 0)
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

static bool should_forward(const struct child *child, struct caught signal)
{
    const int number = signal.number;
    /* The terminal sends these to the whole group, the child included. */
    if (signal.from_terminal)
        return number != SIGINT && number != SIGQUIT && number != SIGTSTP && number != SIGWINCH;
    /* Nor has a signal to go back to the group that it came from. */
    const off_t repeater = child->repeater < 0 ? 0 : lseek(child->repeater, 0, SEEK_CUR);
    return signal.sender != child->pid && signal.sender != child->parent &&
           (repeater <= 0 || signal.sender != repeater);
}

void child_deliver(void *context, struct caught signal)
{
    struct child *child = context;
    const bool forward = should_forward(child, signal);
    if (signal.number == SIGCHLD)
        reap(child);
    else if (forward && !child->ended && child->pid > 0)
        kill(child->pid, signal.number);
    if (signal.number == SIGINT && !forward)
        child->interrupted = true;
    if (signal.number == SIGTSTP)
        stop_self(SIGTSTP);
}

bool child_step(struct child *child)
{
    relay_all(child->signals, child_deliver, child);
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
