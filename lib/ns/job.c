#include "ns/job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/packet.h"
#include "base/program.h"
#include "git/history.h"
#include "run/line.h"

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

int job_prepare(struct job *job, struct run *run, int *far_end, struct error *error)
{
    *job = (struct job){.line = -1, .terminal = -1, .history = -1, .run = run};
    if (child_prepare(&job->child, error) < 0)
        return -1;
    child_announce_repeats();
    sigset_t taken = only(SIGTTIN);
    const sigset_t stop = only(SIGTSTP);
    sigaddset(&taken, SIGTTOU);
    if (sigprocmask(SIG_BLOCK, &taken, NULL) < 0 || sigprocmask(SIG_BLOCK, NULL, &taken) < 0 ||
        sigdelset(&taken, SIGTSTP) < 0 || signalfd(job->child.signals, &taken, 0) < 0 ||
        (job->stop_requests = signalfd(-1, &stop, SFD_CLOEXEC)) < 0)
        return fail_errno(error, "cannot take over signals");
    int ends[2];
    if (packet_pair(ends, false, error) < 0)
        return -1;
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
    line_send(job->line, LINE_CONTINUE, ++job->continued);
}

static void resume(struct job *job)
{
    if (job->borrower != 0)
        lend_terminal(job);
    continue_sandbox(job);
    /* A shell has left init's group. */
    if (job->borrower != 0)
        line_send(job->line, LINE_SIGNAL, SIGCONT);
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
    line_send(job->line, LINE_SUSPEND, 0);
    if (!stop_by(SIGTSTP))
        resume(job);
}

static void on_message(struct job *job, struct line_message message)
{
    if (message.kind == LINE_ENDED) {
        job->has_end = true;
        job->run->end = message.end;
    } else if (message.kind == LINE_CLOSED) {
        close(fd_take(&job->line));
    } else if (message.kind == LINE_WANTS_HISTORY) {
        struct error error;
        AUTO_CLOSE int server = fd_take(&job->history);
        if (history_start(server, &error) < 0)
            report("warning: %s", error.text);
    } else if (message.kind == LINE_KEY) {
        job->child.interrupted |= message.value == SIGINT;
        kill(0, message.value);
    } else if (message.kind == LINE_STOPPED && job->lent && message.value == job->continued) {
        reclaim_terminal(job);
        kill(0, SIGTSTP);
    } else if (message.kind == LINE_WANTS_TERMINAL) {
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

static void on_signal(void *context, struct caught signal)
{
    struct job *job = context;
    const int number = signal.number;
    if (number == SIGCHLD)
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
    } else if (signal.from_terminal) {
        job->child.interrupted |= number == SIGINT;
        kill(-job->child.pid, number);
        line_send(job->line, LINE_THAW, number);
    } else {
        line_send(job->line, LINE_SIGNAL, number);
    }
}

/* The machine's own process 1 reaps orphans. A container's often does not. */
static bool orphans_are_reaped(void)
{
    const ino_t first_namespace = 0xEFFFFFFC;
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == first_namespace;
}

static void watch_job(void *context, struct watch *watch)
{
    const struct job *job = context;
    watch_add(watch, job->line, POLLIN);
    watch_add(watch, job->child.signals, POLLIN);
    watch_add(watch, job->stop_requests, POLLIN);
}

/* One thing a turn, since each can change what the others mean. */
static int step_job(void *context, const struct watch *watch, struct error *error)
{
    (void)error;
    struct job *job = context;
    if (watch_ready(watch, job->stop_requests, POLLIN))
        suspend(job);
    else if (watch_ready(watch, job->line, POLLIN))
        on_message(job, line_receive(job->line));
    else
        relay_one(job->child.signals, on_signal, job);
    return 0;
}

void job_run(struct job *job, struct part part, bool await_mounts)
{
    setpgid(job->child.pid, job->child.pid);
    /* In a pipeline, the terminal stays with the others until the command asks for it. */
    if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
        lend_terminal(job);

    /* Only what is waited for counts towards the usage that an earlier link reports. */
    await_mounts |= !orphans_are_reaped() || events_fd() >= 0;

    const struct part parts[] = {{job, watch_job, step_job}, part};
    AUTO_WATCH struct watch watch = {0};
    struct error error;
    while (!job->has_end && job->line >= 0) {
        if (watch_turn(&watch, parts, COUNT_OF(parts), &error) < 0)
            refuse(&error);
    }
    reclaim_terminal(job);
    cleanup_close(&job->line);
    /* All that is left of init then is the kernel taking its namespaces down. */
    if (job->has_end && !await_mounts)
        return;
    int status = 0;
    waitpid(job->child.pid, &status, 0);
    /* Such as the kernel's SIGKILL when memory runs out. */
    if (!job->has_end && WIFSIGNALED(status))
        job->run->end =
            (struct run_end){.outcome = OUTCOME_SIGNAL, .status = exit_status_of(status)};
}
