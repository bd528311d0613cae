#include "ns/job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/program.h"
#include "ns/init.h"

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

int job_prepare(struct job *job, int *far_end, struct error *error)
{
    *job = (struct job){.line = -1, .terminal = -1};
    if (child_prepare(&job->child, error) < 0)
        return -1;
    sigset_t taken = only(SIGTTIN);
    const sigset_t stop = only(SIGTSTP);
    sigaddset(&taken, SIGTTOU);
    if (sigprocmask(SIG_BLOCK, &taken, NULL) < 0 || sigprocmask(SIG_BLOCK, NULL, &taken) < 0 ||
        sigdelset(&taken, SIGTSTP) < 0 || signalfd(job->child.signals, &taken, 0) < 0 ||
        (job->stop_requests = signalfd(-1, &stop, SFD_CLOEXEC)) < 0)
        return fail_errno(error, "cannot take over signals");
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a line to the sandbox");
    job->line = ends[0];
    *far_end = ends[1];
    return 0;
}

/* Possible only while this process is in the foreground. */
static void lend_terminal(struct job *job)
{
    if (job->terminal < 0)
        job->terminal = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (job->borrower == 0)
        job->borrower = job->child.pid;
    if (tcgetpgrp(job->terminal) != getpgrp())
        return;
    /* If the shell has just taken the terminal, SIGTTOU stops this rather than let it steal. */
    const sigset_t steal = only(SIGTTOU);
    sigprocmask(SIG_UNBLOCK, &steal, NULL);
    job->lent = tcsetpgrp(job->terminal, job->borrower) == 0 ||
                tcsetpgrp(job->terminal, job->child.pid) == 0;
    sigprocmask(SIG_BLOCK, &steal, NULL);
}

static ino_t pid_namespace_of(pid_t pid)
{
    AUTO_FREE char *path = str_format("/proc/%d/ns/pid", pid);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static void reclaim_terminal(struct job *job)
{
    if (!job->lent)
        return;
    job->lent = false;
    const pid_t holder = tcgetpgrp(job->terminal);
    /* The shell takes the terminal once its own children have stopped, which this may not be. */
    if (holder != job->child.pid && pid_namespace_of(holder) == pid_namespace_of(getpid()))
        return;
    job->borrower = holder;
    tcsetpgrp(job->terminal, getpgrp());
}

/* Through init, so that it can say which came first, this or a stop. */
static void continue_sandbox(struct job *job)
{
    line_send(job->line, (struct message){MESSAGE_CONTINUE, ++job->continued});
}

static void resume(struct job *job)
{
    if (job->borrower != 0)
        lend_terminal(job);
    continue_sandbox(job);
    /* A shell has left init's group. */
    if (job->borrower != 0)
        line_send(job->line, (struct message){MESSAGE_SIGNAL, SIGCONT});
}

/* Lets a pending signal stop this process. False if the kernel would not, for want of a shell. */
static bool stop_by(int number)
{
    sigset_t set = only(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return sigpending(&set) == 0 && sigismember(&set, SIGCONT);
}

static void suspend(struct job *job)
{
    reclaim_terminal(job);
    line_send(job->line, (struct message){MESSAGE_SUSPEND});
    if (!stop_by(SIGTSTP))
        resume(job);
}

static void on_message(struct job *job, struct message message)
{
    if (message.kind == MESSAGE_ENDED) {
        job->has_status = true;
        job->child.wait_status = message.value;
    } else if (message.kind == MESSAGE_KEY) {
        job->child.interrupted |= message.value == SIGINT;
        kill(0, message.value);
    } else if (message.kind == MESSAGE_STOPPED && job->lent && message.value == job->continued) {
        reclaim_terminal(job);
        kill(0, SIGTSTP);
    } else if (message.kind == MESSAGE_WANTS_TERMINAL) {
        lend_terminal(job);
        /* Without a terminal the signal was the command's own, and stops nothing out here. */
        if (job->terminal < 0 ||
            (!job->lent && kill(0, message.value) == 0 && stop_by(message.value)))
            return;
        if (!job->lent)
            kill(-job->child.pid, SIGHUP);
        continue_sandbox(job);
    }
}

static void on_signal(struct job *job, const struct signalfd_siginfo *info)
{
    const int number = (int)info->ssi_signo;
    if (number == SIGCHLD || (info->ssi_code != SI_KERNEL && (pid_t)info->ssi_pid == getpid()))
        return;
    if (number == SIGCONT) {
        resume(job);
    } else if ((number == SIGTTIN || number == SIGTTOU) && job->lent) {
        /* Another program of the pipeline, such as a pager, needs the terminal. */
        reclaim_terminal(job);
        job->borrower = 0;
        kill(0, SIGCONT);
    } else if (number == SIGTTIN || number == SIGTTOU) {
        kill(getpid(), SIGTSTP);
    } else if (info->ssi_code == SI_KERNEL) {
        job->child.interrupted |= number == SIGINT;
        kill(-job->child.pid, number);
    } else {
        line_send(job->line, (struct message){MESSAGE_SIGNAL, number});
    }
}

/* The machine's own process 1 reaps orphans. A container's often does not. */
static bool orphans_are_reaped(void)
{
    const ino_t first_namespace = 0xEFFFFFFC;
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == first_namespace;
}

void job_run(struct job *job, bool await_mounts)
{
    setpgid(job->child.pid, job->child.pid);
    /* In a pipeline, the terminal stays with the others until the command asks for it. */
    if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
        lend_terminal(job);

    /* Only what is waited for counts towards the usage that an earlier link reports. */
    await_mounts |= !orphans_are_reaped() || events_fd() >= 0;

    struct pollfd watched[] = {
        {job->line, POLLIN}, {job->child.signals, POLLIN}, {job->stop_requests, POLLIN}};
    while (!job->has_status && (poll(watched, COUNT_OF(watched), -1) >= 0 || errno == EINTR)) {
        struct message message;
        struct signalfd_siginfo info;
        if (watched[2].revents != 0) {
            suspend(job);
        } else if (watched[0].revents != 0) {
            const ssize_t got = read(job->line, &message, sizeof(message));
            /* If init left a message of ours unread, this error comes ahead of its last ones. */
            if (got == sizeof(message))
                on_message(job, message);
            else if (got >= 0 || errno != ECONNRESET)
                break;
        } else if (read(job->child.signals, &info, sizeof(info)) == sizeof(info)) {
            on_signal(job, &info);
        }
    }
    reclaim_terminal(job);
    cleanup_close(&job->line);
    /* All that is left of init then is the kernel taking its namespaces down. */
    if (job->has_status && !await_mounts)
        return;
    int status = 0;
    waitpid(job->child.pid, &status, 0);
    /* Such as the kernel's SIGKILL when memory runs out. */
    if (!job->has_status && WIFSIGNALED(status)) {
        job->has_status = true;
        job->child.wait_status = status;
    }
}
