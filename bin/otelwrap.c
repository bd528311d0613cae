/* otelwrap: records a command, and what its sandbox reports, as one OpenTelemetry span. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/exec.h"
#include "base/file.h"
#include "base/options.h"
#include "base/path.h"
#include "base/privilege.h"
#include "base/program.h"
#include "otel/conventions.h"
#include "otel/courier.h"

enum {
    OPTION_FILE,
    OPTION_WAIT,
    OPTION_NAME,
    OPTION_TOOL,
    OPTION_CALL_ID,
    OPTION_ATTRIBUTE,
    OPTION_EVENTS
};

static const struct option_spec option_specs[] = {
    {OPTION_FILE, "file", "FILE", "append the span here, and send it nowhere"},
    {OPTION_WAIT, "wait", NULL, "wait until the collector has the span"},
    {OPTION_NAME, "name", "NAME", "name the span"},
    {OPTION_TOOL, "tool", "NAME", "record it as an agent's call of this tool"},
    {OPTION_CALL_ID, "call-id", "ID", "the model's id for that call"},
    {OPTION_ATTRIBUTE, "attribute", "KEY=VALUE", "add an attribute"},
    {OPTION_EVENTS, "events", "FILE", "append events as JSON Lines"},
    {0},
};

struct otelwrap {
    const char *file;
    const char *events;
    bool wait;
    struct labels labels;
    char **argv;

    struct span_settings settings;
    /* As the caller gave it, for the sender alone. */
    struct strlist environment;
    int output;
    int tap;
    struct child child;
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
    "[OPTION]... [--] COMMAND [ARG]...",
    "Record a command as an OpenTelemetry span, for the collector that OTEL_* variables name.",
    option_specs,
    on_option,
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
    chain_setenv("TRACEPARENT", own);
    chain_setenv("TRACESTATE", span->state);
    chain_announce(CHAIN_TRACE_CONTEXT);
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
        chain_setenv("TRACESTATE", NULL);
    chain_announce(CHAIN_TRACE_CONTEXT);
}

/* cordon is no link, but becomes one. As with those, a bare name means the one beside this. */
static char *find_launcher(const char *command)
{
    const char *name = path_base(command);
    struct error error;
    AUTO_FREE char *path =
        str_equal(name, "cordon") || str_equal(name, "cordon-sh") ? chain_find(name, &error) : NULL;
    struct stat ours;
    struct stat named;
    if (path == NULL ||
        (name != command && (stat(path, &ours) < 0 || stat(command, &named) < 0 ||
                             named.st_dev != ours.st_dev || named.st_ino != ours.st_ino)))
        return NULL;
    return str_copy(path);
}

static int become_command(char **argv)
{
    struct error error;
    AUTO_FREE char *launcher = find_launcher(argv[0]);
    if (launcher != NULL) {
        if (events_hand_on(true, &error) == 0 && execv(launcher, argv) < 0)
            error_set_errno(&error, "cannot execute %s", launcher);
        return refuse(&error);
    }
    /* The toolchain's programs may need root's capabilities, and drop them in their turn. */
    AUTO_FREE char *link = chain_next(argv[0]);
    if (geteuid() == 0 && link == NULL && privilege_drop(&error) < 0)
        return refuse(&error);
    return exec_command(argv);
}

static uint64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void attend(struct otelwrap *self)
{
    AUTO_TEXT struct text line = {0};
    while (!self->child.ended) {
        struct pollfd watched[] = {{.fd = self->child.signals, .events = POLLIN},
                                   {.fd = self->tap, .events = POLLIN}};
        poll(watched, COUNT_OF(watched), -1);
        if (watched[0].revents != 0)
            child_step(&self->child);
        if (watched[1].revents != 0 && events_tap_read(self->tap, &line))
            account_take(&self->account, &self->span, line.data);
    }
    /* What is waiting stays readable, and a writer that lives on cannot add to it. */
    shutdown(self->tap, SHUT_RD);
    while (events_tap_read(self->tap, &line))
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
        courier_send(&request, self->environment.items, &self->child, self->wait);
    else if (write_all(self->output, request.data, request.length) < 0)
        report("warning: cannot write the span to %s: %s", self->file, strerror(errno));
}

static int run(struct otelwrap *self, struct error *error)
{
    if (begin_span(self, error) < 0 || (self->tap = events_tap(error)) < 0)
        return refuse(error);
    /* The length is by a clock that nobody sets. */
    const uint64_t began = clock_ns(CLOCK_BOOTTIME);
    self->span.start_ns = clock_ns(CLOCK_REALTIME);
    const pid_t pid = child_fork(&self->child, error);
    if (pid <= 0)
        return pid < 0 ? refuse(error) : become_command(self->argv);
    attend(self);
    self->span.end_ns = self->span.start_ns + (clock_ns(CLOCK_BOOTTIME) - began);

    account_close(&self->account, &self->span, self->child.wait_status, &self->child.usage);
    record_end(self);
    if (self->span.context.flags & TRACE_SAMPLED)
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
