#include "hold/join.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/draft.h"
#include "base/program.h"
#include "base/units.h"
#include "chain/duties.h"
#include "chain/link.h"
#include "channel/caller.h"
#include "channel/request.h"
#include "channel/stream.h"
#include "channel/terminal.h"
#include "hold/keyboard.h"
#include "hold/order.h"
#include "hold/socket.h"
#include "hold/wire.h"

enum {
    RETRY_MS = 5,
    /* A shell does not tell a running job that it has moved to the foreground. */
    BACKGROUND_MS = 200,
};

struct joiner {
    int holder;
    struct child signals;
    struct keyboard keyboard;
    struct terminal terminal;
    struct watch watch;
    /* When the command must have started, by now_ms; 0 is never. */
    uint64_t start_by;
    /* It has no terminal, so it sleeps until the holder hangs up or a signal comes. */
    bool is_passive;
    bool running;
    bool writes_back;
    bool has_terminal;
    const char *tier;
    const char *changes;
    /* From WIRE_END, or -1. */
    int messages;
    int layer;

    bool over;
    enum outcome outcome;
    int status;
};

static int dial(const struct hold_options *options, struct error *error)
{
    const uint64_t until = now_ms() + options->wait;
    int fd;
    while ((fd = socket_dial(options->join, error)) < 0 &&
           (error->code == ENOENT || error->code == ECONNREFUSED)) {
        if (now_ms() >= until)
            return fail(error, "nothing holds %s; start a holder with --hold%s", options->join,
                        options->wait || options->save ? "" : ", and give it time with --wait");
        usleep(RETRY_MS * 1000);
    }
    return fd;
}

/*
 * The holder must never block on a stream, and may not open a terminal or a FIFO by itself. So it
 * gets a new descriptor that does not block, or with -1 here the joiner's own.
 */
static int reopen_stream(int fd, int access)
{
    struct stat status;
    const int present = fcntl(fd, F_GETFL) & O_ACCMODE;
    if ((present != access && present != O_RDWR) || fstat(fd, &status) < 0 ||
        (!S_ISFIFO(status.st_mode) && !isatty(fd)))
        return -1;
    AUTO_CLOSE int own = stream_reopen(fd, access);
    /* A FIFO that is opened after its last writer has gone never reports the end. */
    struct pollfd old = {.fd = fd};
    return access == O_RDONLY && poll(&old, 1, 0) > 0 ? -1 : fd_take(&own);
}

static int send_order(struct joiner *joiner, const struct text *order, struct error *error)
{
    const bool has_keyboard = isatty(STDIN_FILENO);
    AUTO_CLOSE int input = has_keyboard ? keyboard_open(&joiner->keyboard, error)
                                        : reopen_stream(STDIN_FILENO, O_RDONLY);
    if (has_keyboard && input < 0)
        return -1;
    AUTO_CLOSE int output = reopen_stream(STDOUT_FILENO, O_WRONLY);
    AUTO_CLOSE int errors = reopen_stream(STDERR_FILENO, O_WRONLY);
    const int fds[] = {MAX(input, STDIN_FILENO), MAX(output, STDOUT_FILENO),
                       MAX(errors, STDERR_FILENO)};
    for (size_t sent = 0; sent < order->length; sent += WIRE_PAYLOAD) {
        const bool last = order->length - sent <= WIRE_PAYLOAD;
        const struct wire_header header = {last ? WIRE_START : WIRE_PIECE, WIRE_VERSION};
        /* A holder that has hung up may have said why. */
        if (wire_send(joiner->holder, header, order->data + sent,
                      MIN(order->length - sent, WIRE_PAYLOAD), last ? fds : NULL) < 0)
            return errno == EPIPE || errno == ECONNRESET
                       ? 0
                       : fail_errno(error, "cannot send the command");
    }
    return 0;
}

static void tell(const struct joiner *joiner, enum wire_kind kind, uint32_t value, bool whole_job)
{
    wire_send(joiner->holder, (struct wire_header){kind, value, whole_job}, NULL, 0, NULL);
}

static void conclude(struct joiner *joiner, enum outcome outcome, int status)
{
    terminal_restore(&joiner->terminal);
    joiner->over = true;
    joiner->outcome = outcome;
    joiner->status = status;
}

static void suspend(struct joiner *joiner)
{
    if (joiner->running)
        tell(joiner, WIRE_SIGNAL, SIGSTOP, true);
    terminal_restore(&joiner->terminal);
    stop_self(SIGTSTP);
    if (joiner->running)
        tell(joiner, WIRE_SIGNAL, SIGCONT, true);
}

static void leave(struct joiner *joiner, int signal)
{
    conclude(joiner, OUTCOME_SIGNAL, EXIT_SIGNAL_BASE + signal);
    if (joiner->writes_back)
        report("interrupted during the write-back; the holder finishes it if it has begun to apply "
               "the changes, and otherwise they stay in the copy");
}

static void take_signal(void *context, struct caught signal)
{
    struct joiner *joiner = context;
    const int number = signal.number;
    const bool is_notice = number == SIGWINCH || number == SIGCONT;
    if (number == SIGCHLD || number == SIGURG || caller_ignores(number))
        return;
    joiner->signals.interrupted |= number == SIGINT && signal.from_terminal;
    if (number == SIGTSTP)
        suspend(joiner);
    else if (joiner->running && is_notice && joiner->has_terminal)
        tell(joiner, WIRE_RESIZE, terminal_size(), false);
    else if (joiner->running)
        tell(joiner, WIRE_SIGNAL, (uint32_t)number, signal.from_terminal);
    else if (!is_notice)
        leave(joiner, number);
}

/* Ctrl-Z went to the command's terminal, but was meant for the caller's whole job. */
static void follow_stop(struct joiner *joiner)
{
    if (joiner->terminal.is_raw) {
        terminal_restore(&joiner->terminal);
        /* This process has it blocked, and takes it along with its own. */
        kill(0, SIGTSTP);
        stop_self(SIGTSTP);
    }
    tell(joiner, WIRE_SIGNAL, SIGCONT, true);
}

static void take_end(struct joiner *joiner, const struct wire_message *message)
{
    conclude(joiner, MIN(message->header.detail, OUTCOME_FAILURE), (int)message->header.value);
    joiner->messages = message->fds[0];
    joiner->layer = message->fds[1];
    AUTO_STRLIST struct strlist lines = {0};
    strlist_add_split(&lines, message->payload, '\n');
    vec_each (line, &lines)
        report("%s", *line);
}

static int take_messages(struct joiner *joiner, struct error *error)
{
    static struct wire_message message;
    int result = 0;
    while (!joiner->over && (result = wire_receive(joiner->holder, &message)) > 0) {
        if (message.header.kind == WIRE_RUNNING) {
            joiner->running = true;
            joiner->has_terminal = message.header.value;
            joiner->tier = message.header.detail ? "microvm" : "process";
            joiner->start_by = 0;
        } else if (message.header.kind == WIRE_STOPPED) {
            follow_stop(joiner);
        } else if (message.header.kind == WIRE_RAN) {
            joiner->running = false;
            joiner->writes_back = message.header.value;
            terminal_restore(&joiner->terminal);
        } else if (message.header.kind == WIRE_END) {
            take_end(joiner, &message);
        }
    }
    return result < 0 ? fail(error, "the holder has gone, and the sandbox with it") : 0;
}

static int turn(struct joiner *joiner, struct error *error)
{
    struct watch *watch = &joiner->watch;
    if (joiner->start_by != 0 && now_ms() >= joiner->start_by) {
        conclude(joiner, OUTCOME_TIME_LIMIT, EXIT_TIME_LIMIT);
        return 0;
    }
    watch_clear(watch);
    watch_until(watch, joiner->start_by);
    watch_add(watch, joiner->holder, joiner->is_passive ? POLLRDHUP : POLLIN);
    watch_add(watch, joiner->signals.signals, POLLIN);
    if (joiner->running && joiner->keyboard.terminal >= 0) {
        if (terminal_in_background()) {
            watch_until(watch, now_ms() + BACKGROUND_MS);
        } else {
            if (joiner->has_terminal)
                terminal_make_raw(&joiner->terminal);
            keyboard_watch(&joiner->keyboard, watch);
        }
    }
    watch_wait(watch, -1);

    keyboard_step(&joiner->keyboard, watch);
    /* A signal that the command's output provoked must find the command running. */
    if (take_messages(joiner, error) < 0)
        return -1;
    if (watch_ready(watch, joiner->signals.signals, POLLIN) && !joiner->over)
        relay_one(joiner->signals.signals, take_signal, joiner);
    return 0;
}

static int compose(const struct hold_options *options, struct plan *plan, char *const *command,
                   const char *changes, struct text *order, struct error *error)
{
    if (!hold_options_steer(options)) {
        struct plan named = {.events = plan->events, .command = (char **)command};
        if (link_begin(&named, error) < 0 || duties_check(error) < 0)
            return -1;
        return order_write(plan, command, changes, order, error);
    }
    if (plan->rules.count > 0 || plan->events != NULL || changes != NULL ||
        plan->effort.everything || plan->effort.features.count > 0)
        return fail(error, "%s only with --join and --wait",
                    options->stop ? "--stop goes" : "--grant and --revoke go");
    if (options->stop)
        request_add(order, "stop", "");
    if (options->save != NULL)
        request_add(order, "save", options->save);
    vec_each (change, &options->changes)
        request_add(order, "change", *change);
    return 0;
}

/* Writes out what the syncs said and saved. That can block, so signals get their effect back. */
static int deliver(const struct joiner *joiner, struct error *error)
{
    if (joiner->messages < 0)
        return 0;
    if (child_restore_signals(&joiner->signals, error) < 0)
        return -1;
    (void)!file_copy_all(joiner->messages, STDERR_FILENO);
    if (joiner->changes == NULL || lseek(joiner->layer, 0, SEEK_END) <= 0)
        return 0;
    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    if (draft_open(&draft, joiner->changes, error) < 0)
        return -1;
    if (file_copy_all(joiner->layer, draft.fd) < 0)
        return fail_errno(error, "cannot write %s", joiner->changes);
    return draft_publish(&draft, error);
}

static int attend(struct joiner *joiner, const struct hold_options *options,
                  const struct text *order, struct error *error)
{
    joiner->holder = dial(options, error);
    if (joiner->holder < 0)
        return -1;
    const uint64_t timeout = request_number(order, "timeout");
    joiner->start_by = timeout ? now_ms() + timeout : 0;
    /* A long order can wait for the holder, and signals must still work meanwhile. */
    const bool is_long = order->length > WIRE_PAYLOAD;
    if ((!is_long && child_prepare(&joiner->signals, error) < 0) ||
        send_order(joiner, order, error) < 0 ||
        (is_long && child_prepare(&joiner->signals, error) < 0))
        return -1;
    joiner->is_passive = joiner->keyboard.terminal < 0;
    while (!joiner->over) {
        if (turn(joiner, error) < 0)
            return -1;
    }
    return deliver(joiner, error);
}

int join_run(const struct hold_options *options, struct plan *plan, char *const *command,
             const char *changes)
{
    static char *const none[] = {NULL};
    struct joiner joiner = {.holder = -1, .keyboard = {-1, -1}, .changes = changes, .messages = -1};
    struct error error;
    AUTO_TEXT struct text order = {0};
    if (compose(options, plan, command ? command : none, changes, &order, &error) < 0 ||
        attend(&joiner, options, &order, &error) < 0) {
        conclude(&joiner, OUTCOME_FAILURE, EXIT_REFUSED);
        refuse(&error);
    }
    watch_free(&joiner.watch);
    struct event event = event_begin_end(joiner.outcome, joiner.status);
    if (joiner.tier != NULL)
        event_string(&event, "tier", joiner.tier);
    event_end(&event);
    return child_finish(&joiner.signals, joiner.status);
}
