/* otelwrap: records a command, and what its sandbox reports, as one OpenTelemetry span. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/notes.h"
#include "base/options.h"
#include "base/path.h"
#include "base/privilege.h"
#include "base/program.h"
#include "base/watch.h"
#include "chain/exec.h"
#include "chain/link.h"
#include "chain/walls.h"
#include "confine/confine.h"
#include "otel/conventions.h"
#include "otel/exporter.h"

enum {
    OPTION_FILE,
    OPTION_WAIT,
    OPTION_NAME,
    OPTION_TOOL,
    OPTION_CALL_ID,
    OPTION_ATTRIBUTE,
    OPTION_EVENTS,
    OPTION_BEST_EFFORT
};

static const struct option_spec option_specs[] = {
    {OPTION_FILE, "file", "FILE", "append the span here, and send it nowhere"},
    {OPTION_WAIT, "wait", NULL, "wait until the collector has the span"},
    {OPTION_NAME, "name", "NAME", "name the span"},
    {OPTION_TOOL, "tool", "NAME", "record it as an agent's call of this tool"},
    {OPTION_CALL_ID, "call-id", "ID", "the model's id for that call"},
    {OPTION_ATTRIBUTE, "attribute", "KEY=VALUE", "add an attribute"},
    {OPTION_EVENTS, "events", "FILE", "append events as JSON Lines"},
    {OPTION_BEST_EFFORT, "best-effort", "[=FEATURE,...]",
     "warn of what cannot be enforced, and go on"},
    {0},
};

struct otelwrap {
    const char *file;
    const char *events;
    bool wait;
    struct best_effort effort;
    struct labels labels;
    char **argv;

    struct span_settings settings;
    /* As the caller gave it, for the sender alone. */
    struct strlist environment;
    int output;
    int listener;
    struct child child;
    struct exporter exporter;
    struct span span;
    struct account account;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct otelwrap *self = context;
    struct labels *labels = &self->labels;
    const char **const strings[] = {
        [OPTION_FILE] = &self->file,     [OPTION_NAME] = &labels->name,
        [OPTION_TOOL] = &labels->tool,   [OPTION_CALL_ID] = &labels->call_id,
        [OPTION_EVENTS] = &self->events,
    };
    if (id == OPTION_WAIT) {
        self->wait = true;
    } else if (id == OPTION_BEST_EFFORT) {
        best_effort_allow(&self->effort, value);
    } else if (id == OPTION_ATTRIBUTE) {
        const size_t length = strcspn(value, "=");
        if (length == 0 || value[length] == '\0')
            return fail(error, "write it as KEY=VALUE");
        strlist_adopt(&labels->attributes.keys, str_copy_n(value, length));
        strlist_add(&labels->attributes.values, value + length + 1);
    } else if (*value == '\0') {
        return fail(error, "it cannot be empty");
    } else {
        *strings[id] = value;
    }
    return 0;
}

static const struct usage usage = {
    .synopsis = "[OPTION]... [--] COMMAND [ARG]...",
    .summary =
        "Record a command as an OpenTelemetry span, for the collector that OTEL_* variables name.",
    .options = option_specs,
    .handler = on_option,
};

static int open_files(struct otelwrap *self, struct error *error)
{
    if (self->argv[0] == NULL)
        return fail(error, "no command given; see --help");
    if (self->labels.call_id != NULL && self->labels.tool == NULL)
        return fail(error, "--call-id needs --tool");
    if (self->wait && self->file != NULL)
        return fail(error, "--wait is for a collector, and --file sends nothing");
    if (events_open(self->events, error) < 0 ||
        (self->file && (self->output = events_open_record(self->file, "spans", error)) < 0))
        return -1;
    return 0;
}

/* Joins the caller's trace, and makes this span the parent of the command's. */
static int begin_span(struct otelwrap *self, struct error *error)
{
    struct span *span = &self->span;
    const bool propagates = self->settings.propagates;
    const char *header = propagates ? getenv("TRACEPARENT") : NULL;
    struct trace_context parent;
    const bool joins = header != NULL && traceparent_parse(header, &parent);
    span_init(span, self->settings.limits);
    if (context_begin(joins ? &parent : NULL, self->settings.sampler, &span->context, error) < 0)
        return -1;
    if (joins)
        span->parent = parent;
    if (!propagates)
        return 0;
    const char *state = getenv("TRACESTATE");
    if (joins && state != NULL && *state != '\0' && tracestate_is_valid(state))
        span->state = str_copy(state);
    AUTO_FREE char *own = traceparent_format(&span->context);
    variable_set("TRACEPARENT", own);
    variable_set("TRACESTATE", span->state);
    note_mark(NOTE_TRACE_CONTEXT);
    return 0;
}

/* With tracing off, the caller's context passes as it is. */
static void pass_context(void)
{
    const char *header = getenv("TRACEPARENT");
    const char *state = getenv("TRACESTATE");
    struct trace_context parent;
    if (header == NULL || !traceparent_parse(header, &parent))
        return;
    if (state != NULL && !tracestate_is_valid(state))
        variable_set("TRACESTATE", NULL);
    note_mark(NOTE_TRACE_CONTEXT);
}

static int become_command(char **argv)
{
    exec_without_privilege();
    return exec_command(argv);
}

static uint64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static bool is_sampled(const struct otelwrap *self)
{
    return self->span.context.flags & TRACE_SAMPLED;
}

/* The gateway writes events too. With no call that opens a file, Landlock would add nothing. */
static int confine_self(struct otelwrap *self, struct error *error)
{
    if (self->file == NULL && is_sampled(self) &&
        exporter_open(&self->exporter, self->environment.items, &self->child, error) < 0)
        return -1;
    vec_each (variable, &self->environment)
        explicit_bzero(*variable, strlen(*variable));
    confine_erase_environment();
    const struct confine_rules rules = {
        .calls = "poll ppoll recvmsg sendmsg kill uname " DEPUTY_CALLS,
        .filter_only = true,
    };
    return confine(&rules, &self->effort, error) < 0 ? fail_prefix(error, "cannot confine itself")
                                                     : 0;
}

/* The command starts only once this process is confined. */
static int start_command(struct otelwrap *self, struct error *error)
{
    int ends[2];
    char go = 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    const pid_t pid = child_fork(&self->child, error);
    if (pid == 0) {
        close(writer);
        _exit(read(reader, &go, 1) == 1 ? become_command(self->argv) : EXIT_REFUSED);
    }
    if (pid < 0 || confine_self(self, error) < 0)
        return -1;
    return write_all(writer, &go, 1) < 0 ? fail_errno(error, "cannot start the command") : 0;
}

static void attend(struct otelwrap *self)
{
    AUTO_TEXT struct text line = {0};
    AUTO_WATCH struct watch watch = {0};
    watch_add(&watch, self->child.signals, POLLIN);
    watch_add(&watch, self->listener, POLLIN);
    while (!self->child.ended) {
        watch_wait(&watch, -1);
        if (watch_ready(&watch, self->child.signals, POLLIN))
            child_step(&self->child);
        if (watch_ready(&watch, self->listener, POLLIN) && events_hear(self->listener, &line))
            account_take(&self->account, &self->span, line.data);
    }
    /* What is waiting stays readable, and a writer that lives on cannot add to it. */
    shutdown(self->listener, SHUT_RD);
    while (events_hear(self->listener, &line))
        account_take(&self->account, &self->span, line.data);
}

static void record_end(const struct otelwrap *self)
{
    struct event event = event_begin_end(self->account.outcome, self->account.status);
    event_string(&event, "trace_id", self->span.context.trace_id);
    event_string(&event, "span_id", self->span.context.span_id);
    event_end(&event);
}

static void export_span(struct otelwrap *self)
{
    conventions_apply(&self->span, &self->labels, &self->account, self->argv[0], self->child.pid);
    conventions_set_resource(&self->span, &self->settings.resource);
    AUTO_TEXT struct text request = {0};
    span_encode(&self->span, &request);
    if (self->file == NULL)
        exporter_send(&self->exporter, &request, self->wait);
    else if (write_all(self->output, request.data, request.length) < 0)
        report("warning: cannot write the span to %s: %s", self->file, strerror(errno));
}

static int run(struct otelwrap *self, struct error *error)
{
    if (begin_span(self, error) < 0 || (self->listener = events_listen(error)) < 0)
        return refuse(error);
    /* The length is by a clock that nobody sets. */
    const uint64_t began = clock_ns(CLOCK_BOOTTIME);
    self->span.start_ns = clock_ns(CLOCK_REALTIME);
    if (start_command(self, error) < 0)
        return refuse(error);
    attend(self);
    self->span.end_ns = self->span.start_ns + (clock_ns(CLOCK_BOOTTIME) - began);

    account_close(&self->account, &self->span, self->child.wait_status, &self->child.usage);
    record_end(self);
    if (is_sampled(self))
        export_span(self);
    return child_finish(&self->child, self->account.status);
}

int main(int argc, char **argv)
{
    static struct otelwrap self;
    struct error error;
    if (program_start("otelwrap", &error) < 0)
        return refuse(&error);
    const int first = options_parse(&usage, argc, argv, &self, &error);
    if (first <= 0)
        return first < 0 ? refuse(&error) : finish_output(0);
    self.argv = argv + first;
    if (open_files(&self, &error) < 0)
        return refuse(&error);

    span_settings_read(&self.settings, self.file != NULL);
    strlist_add_all(&self.environment, environ);
    collector_conceal();
    if (!self.settings.disabled)
        return run(&self, &error);
    pass_context();
    return become_command(self.argv);
}
