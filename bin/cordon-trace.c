/*
 * cordon-trace: the link of the chain behind --trace and --learn.
 *
 *     cordon-trace                  taps the events; traces from scwrap on
 *       `- cgwrap, egressctl, nswrap, as ever
 *            `- llwrap --keep-fd N scwrap --tracer N, which waits for the tracer
 *                 = the command
 */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/child.h"
#include "base/exec.h"
#include "base/file.h"
#include "base/program.h"
#include "base/units.h"
#include "policy/invocation.h"
#include "trace/observer.h"

enum {
    OPTION_TRACE,
    OPTION_LEARN,
    OPTION_TRACER
};
enum {
    /* How much of one kind of work is done before the others get a turn. */
    TURN = 256
};

static const struct option_spec option_specs[] = {
    {OPTION_TRACE, "trace", NULL, "list what was denied"},
    {OPTION_LEARN, "learn", "FILE", "write a policy for what was used"},
    {OPTION_TRACER, "tracer", "N", "hand scwrap its socket as this descriptor"},
    {0},
};

struct run {
    struct invocation invocation;
    bool trace;
    const char *learn;
    /* 0 in a chain without scwrap, where only hosts are seen. */
    uint64_t tracer;
    struct child child;
    struct observer observer;
    struct lesson lesson;
    int socket;
    int tap;
    /* A signalfd for SIGCHLD alone. */
    int stops;
    enum outcome outcome;
    /* Some link has said how the command ended. */
    bool heard_end;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct run *run = context;
    run->trace |= id == OPTION_TRACE;
    if (id == OPTION_LEARN)
        run->learn = value;
    return id == OPTION_TRACER ? parse_number(value, 3, INT_MAX, &run->tracer, error) : 0;
}

static const struct usage usage = {
    "[OPTION]... [--] CHAIN...",
    "Watch a chain for cordon --trace and cordon --learn.",
    option_specs,
    on_option,
};

/* child_step would take the tracees' stops for its own, so it is not told of SIGCHLD. */
static int take_stops(struct run *run, struct error *error)
{
    sigset_t others;
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGCHLD);
    if (sigprocmask(SIG_BLOCK, NULL, &others) < 0 || sigdelset(&others, SIGCHLD) < 0 ||
        signalfd(run->child.signals, &others, 0) < 0 ||
        (run->stops = signalfd(-1, &stops, SFD_NONBLOCK | SFD_CLOEXEC)) < 0)
        return fail_errno(error, "cannot take over signals");
    return 0;
}

static int start(struct run *run, struct error *error)
{
    int ends[2] = {-1, -1};
    if (run->learn != NULL && run->tracer == 0)
        return fail(error, "--learn needs --tracer");
    /* First, so that nothing else of ours gets this number. */
    if (run->tracer != 0) {
        if (observer_socket(ends, error) < 0)
            return -1;
        if (ends[1] != (int)run->tracer &&
            (fcntl(ends[1], F_DUPFD_CLOEXEC, (int)run->tracer) != (int)run->tracer ||
             close(ends[1])))
            return fail(error, "descriptor %d is in use, or out of range", (int)run->tracer);
        ends[1] = (int)run->tracer;
    }
    run->socket = ends[0];
    AUTO_CLOSE int far_end = ends[1];
    run->observer.policy = &run->invocation.policy;
    run->observer.lesson = run->learn ? &run->lesson : NULL;
    if (invocation_begin(&run->invocation, error) < 0 ||
        (run->learn != NULL && lesson_open(&run->lesson, run->learn, error) < 0) ||
        (run->tap = events_tap(error)) < 0 || child_fork(&run->child, error) < 0)
        return -1;
    if (run->child.pid > 0)
        return take_stops(run, error);
    if (far_end >= 0)
        fcntl(far_end, F_SETFD, 0);
    if (run->trace)
        chain_announce(CHAIN_LISTS_DENIALS);
    _exit(exec_command(run->invocation.operands));
}

/* Returns whether there may be more. */
static bool serve_stops(struct run *run)
{
    struct signalfd_siginfo info;
    while (read(run->stops, &info, sizeof(info)) > 0)
        continue;
    for (int i = 0; i < TURN; i++) {
        int status;
        const pid_t pid = waitpid(-1, &status, __WALL | WNOHANG);
        if (pid <= 0)
            return false;
        tracer_step(&run->observer.tracer, pid, status);
        if (pid == run->child.pid && !WIFSTOPPED(status)) {
            run->child.ended = true;
            run->child.wait_status = status;
        }
    }
    return true;
}

static void note_end(struct run *run, const char *line)
{
    for (enum outcome outcome = OUTCOME_EXIT; outcome <= OUTCOME_FAILURE; outcome++) {
        AUTO_FREE char *fields =
            str_format(",\"event\":\"end\",\"reason\":\"%s\"", outcome_name(outcome));
        if (strstr(line, fields) != NULL && (outcome != OUTCOME_EXIT || !run->heard_end)) {
            run->outcome = outcome;
            run->heard_end = true;
        }
    }
}

static bool serve_events(struct run *run)
{
    AUTO_TEXT struct text line = {0};
    for (int i = 0; i < TURN; i++) {
        if (!events_tap_read(run->tap, &line))
            return false;
        observer_hear(&run->observer, text_string(&line));
        note_end(run, text_string(&line));
    }
    return true;
}

static void supervise(struct run *run)
{
    for (bool more = false; !run->child.ended;) {
        struct pollfd watched[] = {{run->stops, POLLIN},
                                   {run->tap, POLLIN},
                                   {run->child.signals, POLLIN},
                                   {run->socket, POLLIN}};
        poll(watched, COUNT_OF(watched), more ? 0 : -1);
        if (more || watched[0].revents != 0)
            more = serve_stops(run);
        if (watched[1].revents != 0)
            serve_events(run);
        if (watched[2].revents != 0)
            child_step(&run->child);
        struct error error;
        /* Without an answer scwrap refuses, and the chain ends in order. */
        if (watched[3].revents != 0 && observer_attach(&run->observer, run->socket, &error) < 0)
            refuse(&error);
        if (watched[3].revents != 0)
            cleanup_close(&run->socket);
    }
    while (serve_events(run))
        continue;
}

static int teach(struct run *run, int status, struct error *error)
{
    if (!run->observer.attached) {
        report("%s is not written, as the command never started", run->learn);
        return 0;
    }
    if (lesson_write(&run->lesson, error) < 0)
        return -1;
    const size_t denied = denials_count(&run->observer.denials);
    if (status != 0)
        report(
            "warning: the command ended with status %d, so %s may lack what the rest would use%s",
            status, run->learn, denied && !run->trace ? "; --trace shows what was denied" : "");
    return 0;
}

static int conclude(struct run *run, struct error *error)
{
    int status = exit_status_of(run->child.wait_status);
    if (!run->heard_end)
        run->outcome = outcome_of(run->child.wait_status);
    if (run->trace && (run->observer.attached || run->tracer == 0)) {
        AUTO_TEXT struct text list = {0};
        denials_list(&run->observer.denials, status != 0, &list);
        write_all(STDERR_FILENO, list.data, list.length);
        if (run->tracer == 0)
            report("only hosts are traced in a VM, whose own kernel decides on paths and calls");
    }
    if (run->learn != NULL && teach(run, status, error) < 0) {
        status = refuse(error);
        run->outcome = OUTCOME_FAILURE;
    }
    struct event event = event_begin_end(run->outcome, status);
    event_number(&event, "denied", (int64_t)denials_count(&run->observer.denials));
    event_end(&event);
    if (run->learn != NULL)
        lesson_free(&run->lesson);
    observer_free(&run->observer);
    return child_finish(&run->child, status);
}

int main(int argc, char **argv)
{
    static struct run run;
    struct error error;
    if (program_start("cordon-trace", &error) < 0)
        return refuse(&error);
    int parsed = invocation_parse(&run.invocation, FOR_CORDON, &usage, argc, argv, &run, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed < 0 || start(&run, &error) < 0)
        return refuse(&error);
    supervise(&run);
    return conclude(&run, &error);
}
