/*
 * cordon-trace: the link of the chain behind --trace and --learn.
 *
 *     cordon-trace                  hears the events; traces from scwrap on
 *       `- nswrap, as ever
 *            `- llwrap --keep-fd N scwrap --tracer N, which waits for the tracer
 *                 = the command
 */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/packet.h"
#include "base/program.h"
#include "base/units.h"
#include "base/watch.h"
#include "chain/exec.h"
#include "chain/walls.h"
#include "ns/namespaces.h"
#include "policy/arguments.h"
#include "policy/syntax.h"
#include "trace/observer.h"
#include "trace/wall.h"
#include "workspace/resolver.h"
#include "workspace/settings.h"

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

struct tracing {
    struct plan plan;
    bool trace;
    const char *learn;
    /* 0 in a chain without scwrap, where only hosts are seen. */
    uint64_t tracer;
    struct child child;
    struct observer observer;
    struct learner learner;
    int socket;
    int listener;
    /* A signalfd for SIGCHLD alone. */
    int stops;
    enum outcome outcome;
    /* Some link has said how the command ended. */
    bool heard_end;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct tracing *run = context;
    run->trace |= id == OPTION_TRACE;
    if (id == OPTION_LEARN)
        run->learn = value;
    return id == OPTION_TRACER ? parse_number(value, 3, INT_MAX, &run->tracer, error) : 0;
}

static const struct usage usage = {
    .synopsis = "[OPTION]... [--] CHAIN...",
    .summary = "Watch a chain for cordon --trace and cordon --learn.",
    .options = option_specs,
    .handler = on_option,
};

/* child_step would take the tracees' stops for its own, so it is not told of SIGCHLD. */
static int take_stops(struct tracing *run, struct error *error)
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

static int discard_rule(void *context, struct rule *rule, struct error *error)
{
    (void)context, (void)error;
    free(rule->value);
    free(rule->with_comment);
    return 0;
}

static bool is_policy(int directory, const char *name)
{
    AUTO_TEXT struct text text = {0};
    struct error why_not;
    unsigned line;
    return file_read(directory, name, POLICY_MAX_BYTES, &text, &why_not) == 0 &&
           syntax_parse(text_string(&text), text.length, discard_rule, NULL, &line, &why_not) == 0;
}

static int resolve(struct tracing *run, struct error *error)
{
    const struct resolving how = {.makes_view = namespaces_are_expected(&run->plan.effort),
                                  .is_dry = true};
    if (resolve_plan(&run->plan, &how, error) < 0)
        return -1;
    if (run->trace)
        settings_find_tokens(&run->plan, &run->observer.causes.tokens);
    struct learner *learner = &run->learner;
    if (run->learn == NULL)
        return 0;
    if (learner_open(learner, run->learn, is_policy, error) < 0 ||
        policy_add_flag(&learner->plan, KEY_INCLUDE, "default", error) < 0)
        return -1;
    learner_add_rules(learner, &run->plan);
    return resolve_plan(&learner->plan, &how, error) < 0
               ? fail_prefix(error, "cannot compare with the default policy")
               : 0;
}

static int start(struct tracing *run, struct error *error)
{
    int ends[2] = {-1, -1};
    if (run->learn != NULL && run->tracer == 0)
        return fail(error, "--learn needs --tracer");
    /* First, so that nothing else of ours gets this number. */
    if (run->tracer != 0) {
        if (packet_pair(ends, true, error) < 0)
            return -1;
        if (ends[1] != (int)run->tracer &&
            (fcntl(ends[1], F_DUPFD_CLOEXEC, (int)run->tracer) != (int)run->tracer ||
             close(ends[1])))
            return fail(error, "descriptor %d is in use, or out of range", (int)run->tracer);
        ends[1] = (int)run->tracer;
    }
    run->socket = ends[0];
    AUTO_CLOSE int far_end = ends[1];
    run->observer.plan = &run->plan;
    run->observer.seeks_causes = run->trace;
    run->observer.learner = run->learn ? &run->learner : NULL;
    if (link_begin(&run->plan, error) < 0 || (run->tracer != 0 && resolve(run, error) < 0) ||
        (run->listener = events_listen(error)) < 0 || child_fork(&run->child, error) < 0)
        return -1;
    if (run->child.pid > 0) {
        if (take_stops(run, error) < 0)
            return -1;
        /* A tracer confines itself when it has attached. */
        return run->tracer == 0 ? trace_wall_for_events(&run->plan.effort, error) : 0;
    }
    if (far_end >= 0) {
        fcntl(far_end, F_SETFD, 0);
        note_mark(NOTE_TRACED);
    }
    if (run->trace)
        note_mark(NOTE_LISTS_DENIALS);
    _exit(exec_command(run->plan.command));
}

static void ignore_signal(void *context, struct caught signal)
{
    (void)context, (void)signal;
}

/* Returns whether there may be more. */
static bool serve_stops(struct tracing *run)
{
    relay_all(run->stops, ignore_signal, NULL);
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

static void note_end(struct tracing *run, const char *line)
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

static bool serve_events(struct tracing *run)
{
    AUTO_TEXT struct text line = {0};
    for (int i = 0; i < TURN; i++) {
        if (!events_hear(run->listener, &line))
            return false;
        observer_hear(&run->observer, text_string(&line));
        note_end(run, text_string(&line));
    }
    return true;
}

static void attach(struct tracing *run)
{
    struct error error;
    if (observer_attach(&run->observer, run->socket, &error) < 0)
        refuse(&error);
    /* Without an answer scwrap refuses, and the chain ends in order. A deputy may have a copy. */
    shutdown(run->socket, SHUT_RDWR);
    close(fd_take(&run->socket));
}

static void supervise(struct tracing *run)
{
    AUTO_WATCH struct watch watch = {0};
    for (bool more = false; !run->child.ended;) {
        watch_clear(&watch);
        watch_add(&watch, run->stops, POLLIN);
        watch_add(&watch, run->listener, POLLIN);
        watch_add(&watch, run->child.signals, POLLIN);
        watch_add(&watch, run->socket, POLLIN);
        watch_wait(&watch, more ? 0 : -1);
        if (more || watch_ready(&watch, run->stops, POLLIN))
            more = serve_stops(run);
        if (watch_ready(&watch, run->listener, POLLIN))
            serve_events(run);
        if (watch_ready(&watch, run->child.signals, POLLIN))
            child_step(&run->child);
        if (watch_ready(&watch, run->socket, POLLIN))
            attach(run);
    }
    while (serve_events(run))
        continue;
}

static int write_policy(struct tracing *run, int status, struct error *error)
{
    if (!run->observer.attached) {
        report("%s is not written, as the command never started", run->learn);
        return 0;
    }
    if (learner_write(&run->learner, error) < 0)
        return -1;
    const size_t denied = denials_count(&run->observer.denials);
    if (status != 0)
        report(
            "warning: the command ended with status %d, so %s may lack what the rest would use%s",
            status, run->learn, denied && !run->trace ? "; --trace shows what was denied" : "");
    return 0;
}

static int conclude(struct tracing *run, struct error *error)
{
    int status = exit_status_of(run->child.wait_status);
    if (!run->heard_end)
        run->outcome = outcome_of(run->child.wait_status);
    if (run->trace && (run->observer.attached || run->tracer == 0)) {
        AUTO_TEXT struct text list = {0};
        observer_list(&run->observer, status != 0, &list);
        write_all(STDERR_FILENO, list.data, list.length);
        if (run->tracer == 0)
            report("only hosts are traced in a VM, whose own kernel decides on paths and calls");
    }
    if (run->learn != NULL && write_policy(run, status, error) < 0) {
        status = refuse(error);
        run->outcome = OUTCOME_FAILURE;
    }
    struct event event = event_begin_end(run->outcome, status);
    event_number(&event, "denied", (int64_t)denials_count(&run->observer.denials));
    event_end(&event);
    if (run->learn != NULL)
        learner_free(&run->learner);
    observer_free(&run->observer);
    return child_finish(&run->child, status);
}

int main(int argc, char **argv)
{
    static struct tracing run;
    struct error error;
    if (program_start("cordon-trace", &error) < 0)
        return refuse(&error);
    int parsed = arguments_parse(&run.plan, FOR_ALL, &usage, argc, argv, &run, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed < 0 || start(&run, &error) < 0)
        return refuse(&error);
    supervise(&run);
    return conclude(&run, &error);
}
