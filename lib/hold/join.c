#include "hold/join.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/child.h"
#include "base/program.h"
#include "base/units.h"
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
    /* For the command to start by, on the clock of now_ms. */
    uint64_t start_by;
    /* With no terminal to mind, the end is the only news worth waking for. */
    bool is_passive;
    bool running;
    bool has_terminal;
    const char *tier;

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
                        options->wait ? "" : ", and give it time with --wait");
        usleep(RETRY_MS * 1000);
    }
    return fd;
}

/* Opened anew in the holder, /dev/tty would be the holder's terminal. */
static int output_for(int fd)
{
    struct stat status;
    const bool is_own = fstat(fd, &status) == 0 && S_ISCHR(status.st_mode) &&
                        status.st_rdev == makedev(5, 0) &&
                        (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
    return is_own ? stream_reopen(fd, O_WRONLY) : -1;
}

static int send_order(struct joiner *joiner, const struct text *order, struct error *error)
{
    AUTO_CLOSE int input = -1;
    if (isatty(STDIN_FILENO) && (input = keyboard_open(&joiner->keyboard, error)) < 0)
        return -1;
    AUTO_CLOSE int output = output_for(STDOUT_FILENO);
    AUTO_CLOSE int errors = output_for(STDERR_FILENO);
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

static void take_signal(struct joiner *joiner, const struct signalfd_siginfo *info)
{
    const int number = (int)info->ssi_signo;
    const bool from_terminal = info->ssi_code == SI_KERNEL;
    const bool is_notice = number == SIGWINCH || number == SIGCONT;
    if (number == SIGCHLD || number == SIGURG || (pid_t)info->ssi_pid == getpid() ||
        caller_ignores(number))
        return;
    joiner->signals.interrupted |= number == SIGINT && from_terminal;
    if (number == SIGTSTP)
        suspend(joiner);
    else if (joiner->running && is_notice && joiner->has_terminal)
        tell(joiner, WIRE_RESIZE, terminal_size(), false);
    else if (joiner->running)
        tell(joiner, WIRE_SIGNAL, (uint32_t)number, from_terminal);
    else if (!is_notice)
        conclude(joiner, OUTCOME_SIGNAL, EXIT_SIGNAL_BASE + number);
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
            joiner->start_by = UINT64_MAX;
        } else if (message.header.kind == WIRE_STOPPED) {
            follow_stop(joiner);
        } else if (message.header.kind == WIRE_RAN) {
            joiner->running = false;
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
    const uint64_t now = now_ms();
    if (now >= joiner->start_by) {
        conclude(joiner, OUTCOME_TIME_LIMIT, EXIT_TIME_LIMIT);
        return 0;
    }
    int timeout = joiner->start_by == UINT64_MAX ? -1 : (int)MIN(joiner->start_by - now, INT_MAX);
    watch_clear(watch);
    watch_add(watch, joiner->holder, joiner->is_passive ? POLLRDHUP : POLLIN);
    watch_add(watch, joiner->signals.signals, POLLIN);
    if (joiner->running && joiner->keyboard.terminal >= 0) {
        if (terminal_in_background()) {
            timeout = BACKGROUND_MS;
        } else {
            if (joiner->has_terminal)
                terminal_make_raw(&joiner->terminal);
            keyboard_watch(&joiner->keyboard, watch);
        }
    }
    watch_wait(watch, timeout);

    keyboard_step(&joiner->keyboard, watch);
    /* A signal that the command's output provoked must find the command running. */
    if (take_messages(joiner, error) < 0)
        return -1;
    struct signalfd_siginfo info;
    if (watch_ready(watch, joiner->signals.signals, POLLIN) && !joiner->over &&
        read(joiner->signals.signals, &info, sizeof(info)) == sizeof(info))
        take_signal(joiner, &info);
    return 0;
}

static int compose(const struct hold_options *options, struct invocation *invocation,
                   char *const *command, const char *changes, struct text *order,
                   struct error *error)
{
    if (!options->stop) {
        struct invocation named = {.events = invocation->events, .operands = (char **)command};
        if (invocation_begin(&named, error) < 0)
            return -1;
        return order_write(invocation, command, changes, order, error);
    }
    if (invocation->policy.arguments.count > 0 || invocation->events != NULL || changes != NULL ||
        invocation->effort.everything || invocation->effort.features.count > 0)
        return fail(error, "--stop goes only with --join and --wait");
    request_add(order, "stop", "");
    return 0;
}

static int attend(struct joiner *joiner, const struct hold_options *options,
                  const struct text *order, struct error *error)
{
    joiner->holder = dial(options, error);
    if (joiner->holder < 0)
        return -1;
    const uint64_t timeout = request_number(order, "timeout");
    joiner->start_by = timeout ? now_ms() + timeout : UINT64_MAX;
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
    return 0;
}

int join_run(const struct hold_options *options, struct invocation *invocation,
             char *const *command, const char *changes)
{
    static char *const none[] = {NULL};
    struct joiner joiner = {.holder = -1, .keyboard = {-1, -1}};
    struct error error;
    AUTO_TEXT struct text order = {0};
    if (compose(options, invocation, command ? command : none, changes, &order, &error) < 0 ||
        attend(&joiner, options, &order, &error) < 0) {
        conclude(&joiner, OUTCOME_FAILURE, EXIT_REFUSED);
        refuse(&error);
    }
    free(joiner.watch.fds.items);
    struct event event = event_begin_end(joiner.outcome, joiner.status);
    if (joiner.tier != NULL)
        event_string(&event, "tier", joiner.tier);
    event_end(&event);
    return child_finish(&joiner.signals, joiner.status);
}
