#include "hold/visit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/program.h"
#include "base/units.h"
#include "channel/caller.h"
#include "channel/ending.h"
#include "channel/request.h"
#include "hold/wire.h"

#define NEVER UINT64_MAX

enum {
    /* For the agent to answer SIGKILL. Generous, since every command ends if it does not. */
    ANSWER_MS = 30 * 1000,
    /* For the reader of a command that was ended to take the rest. */
    LAST_WORDS_MS = 2000,
};

static void tell(const struct visit *visit, enum wire_kind kind, uint32_t value, uint32_t detail)
{
    const size_t length = kind == WIRE_END ? MIN(visit->lines.length, WIRE_PAYLOAD) : 0;
    if (visit->fd >= 0)
        wire_send(visit->fd, (struct wire_header){kind, value, detail}, visit->lines.data, length,
                  NULL);
}

static void close_streams(struct visit *visit)
{
    for (size_t i = 0; i < COUNT_OF(visit->streams); i++) {
        cleanup_close(&visit->streams[i]);
        visit->streams[i] = -1;
    }
}

static void add_line(struct visit *visit, const char *line)
{
    for (; line != NULL && *line != '\0'; line++)
        text_add_n(&visit->lines, *line == '\n' ? " " : line, 1);
    text_add(&visit->lines, "\n");
}

static struct event begin_event(const struct visit *visit, const char *name)
{
    struct event event = event_begin(name);
    event_number(&event, "join", (int64_t)visit->number);
    return event;
}

/* The streams close first, so that they have ended by the time that the joiner has. */
static void answer(struct visit *visit)
{
    if (visit->fd < 0)
        return;
    close_streams(visit);
    if (visit->number != 0) {
        struct event event = begin_event(visit, "leave");
        event_string(&event, "reason", outcome_name(visit->outcome));
        event_number(&event, "status", visit->status);
        event_end(&event);
    }
    tell(visit, WIRE_END, (uint32_t)visit->status, visit->outcome);
    /* A worker of the copy may have the descriptor too. */
    shutdown(visit->fd, SHUT_WR);
    close(fd_take(&visit->fd));
    if (visit->job == NULL)
        visit->phase = VISIT_OVER;
}

static void kill_command(struct visit *visit)
{
    job_signal(visit->job, SIGKILL, true);
    visit->time_limit = visit->kill_at = NEVER;
    visit->give_up_at = now_ms() + ANSWER_MS;
}

void visit_dismiss(struct holder *holder, struct visit *visit, enum outcome outcome, int status,
                   const char *why)
{
    if (visit->fd < 0)
        return;
    if (visit->job != NULL) {
        if (!visit->job->exited)
            kill_command(visit);
        job_abandon(visit->job);
    }
    if (holder->served == visit) {
        copy_disown(holder->copy);
        holder->served = NULL;
    }
    visit->outcome = outcome;
    visit->status = status;
    visit->leave_at = NEVER;
    add_line(visit, why);
    answer(visit);
}

static void turn_away(struct holder *holder, struct visit *visit, const char *why)
{
    visit_dismiss(holder, visit, OUTCOME_FAILURE, EXIT_REFUSED, why);
}

struct visit *visit_open(struct holder *holder, int fd)
{
    struct visit *visit = mem_alloc(sizeof(*visit));
    *visit = (struct visit){.fd = fd, .streams = {-1, -1, -1}};
    visit->time_limit = visit->kill_at = visit->give_up_at = visit->leave_at = NEVER;
    struct error error;
    visit->pid = socket_check_peer(fd, &error);
    if (visit->pid < 0) {
        struct event event = event_begin("join");
        event_string(&event, "verdict", "deny");
        event_string(&event, "reason", "stranger");
        event_end(&event);
        error_prefix(&error, "the holder refuses the connection");
        turn_away(holder, visit, error.text);
    }
    return visit;
}

void visit_free(struct visit *visit)
{
    cleanup_close(&visit->fd);
    close_streams(visit);
    text_free(&visit->order);
    text_free(&visit->admission.request);
    text_free(&visit->lines);
    free(visit);
}

static void run(struct holder *holder, struct visit *visit)
{
    const struct admission *admission = &visit->admission;
    int fds[3];
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        /* An errand after the command needs the outputs again. */
        const bool shared = i > 0 && holder->copy != NULL;
        fds[i] = shared ? caller_stream(visit->streams[i]) : fd_take(&visit->streams[i]);
    }
    visit->job = client_start(holder->client, &visit->admission.request, fds);
    visit->job->may_stop = admission->has_terminal;
    visit->phase = VISIT_RUNNING;
    visit->time_limit = admission->timeout ? now_ms() + admission->timeout : NEVER;
    tell(visit, WIRE_RUNNING, admission->has_terminal, holder->tier.is_vm);
}

static void take_order(struct holder *holder, struct visit *visit)
{
    if (request_get(&visit->order, "stop") != NULL) {
        close_streams(visit);
        visit->phase = VISIT_STOPPING;
        holder_end(holder);
        return;
    }
    struct error error;
    const bool admitted =
        order_admit(&visit->order, &holder->terms, &visit->admission, &error) == 0;
    visit->number = admitted ? ++holder->visit_count : 0;
    struct event event = admitted ? begin_event(visit, "join") : event_begin("join");
    event_string(&event, "verdict", admitted ? "allow" : "deny");
    event_string(&event, "reason", admitted ? "owner" : "policy");
    event_number(&event, "pid", visit->pid);
    event_end(&event);
    if (!admitted)
        turn_away(holder, visit, error.text);
    else if (holder->copy != NULL)
        visit->phase = VISIT_PREPARING;
    else
        run(holder, visit);
}

static void take_piece(struct holder *holder, struct visit *visit, struct wire_message *message)
{
    const bool starts = message->header.kind == WIRE_START;
    if (message->header.value != WIRE_VERSION || (!starts && message->header.kind != WIRE_PIECE) ||
        visit->order.length > REQUEST_LIMIT) {
        turn_away(holder, visit, "the holder does not understand this; is it of another version?");
        return;
    }
    text_add_n(&visit->order, message->payload, message->length);
    if (!starts)
        return;
    if (message->fds[0] < 0) {
        turn_away(holder, visit, "the holder has too many open files");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(visit->streams); i++) {
        if ((fcntl(message->fds[i], F_GETFL) & O_PATH) == 0)
            visit->streams[i] = fd_take(&message->fds[i]);
    }
    take_order(holder, visit);
}

static void take_signal(struct visit *visit, int signal, bool whole_job)
{
    if (!visit->job->exited)
        job_signal(visit->job, signal, whole_job);
    if (signal == SIGCONT)
        visit->job->may_stop = visit->admission.has_terminal;
    else if (signal != SIGSTOP && signal != SIGWINCH)
        visit->last_signal = signal;
    /* Only a stalled reader keeps the joiner, and it would not have outlived this. */
    if (visit->job->exited && visit->last_signal == signal)
        visit->leave_at = MIN(visit->leave_at, now_ms() + LAST_WORDS_MS);
}

void visit_listen(struct holder *holder, struct visit *visit)
{
    static struct wire_message message;
    const int result = visit->fd < 0 ? 0 : wire_receive(visit->fd, &message);
    if (result < 0)
        visit_dismiss(holder, visit, OUTCOME_SIGNAL, EXIT_SIGNAL_BASE + SIGKILL, NULL);
    if (result <= 0)
        return;
    const struct wire_header header = message.header;
    if (visit->phase == VISIT_ORDERING)
        take_piece(holder, visit, &message);
    else if (visit->job != NULL && header.kind == WIRE_RESIZE)
        job_resize(visit->job, header.value);
    else if (visit->job != NULL && header.kind == WIRE_SIGNAL && header.value - 1 < NSIG - 1)
        take_signal(visit, (int)header.value, header.detail);
    for (size_t i = 0; i < COUNT_OF(message.fds); i++)
        cleanup_close(&message.fds[i]);
}

static void fail_visit(struct visit *visit, const char *why)
{
    add_line(visit, why);
    if (visit->timed_out)
        return;
    visit->outcome = OUTCOME_FAILURE;
    visit->status = EXIT_REFUSED;
}

static void after_command(struct holder *holder, struct visit *visit)
{
    struct error error;
    visit->status = job_status(visit->job, &visit->outcome);
    if (visit->timed_out) {
        visit->outcome = OUTCOME_TIME_LIMIT;
        visit->status = EXIT_TIME_LIMIT;
    } else if (visit->outcome == OUTCOME_OUT_OF_MEMORY) {
        add_line(visit, "the command ran out of memory in the VM; --ram gives it more");
    }
    if (job_check_outputs(visit->job, &error) < 0)
        fail_visit(visit, error.text);
    client_forget(holder->client, visit->job);
    visit->job = NULL;
    if (holder->tier.tidy != NULL && holder->tier.tidy(holder->tier.context, &visit->lines) < 0)
        fail_visit(visit, NULL);

    /* The agent gets as long again to hand the changes over. */
    const uint64_t limit = visit->admission.timeout;
    visit->give_up_at = limit ? now_ms() + limit + ANSWER_MS : NEVER;
    visit->time_limit = visit->kill_at = visit->leave_at = NEVER;
    visit->admission.applies &= visit->status == 0;
    if (visit->fd >= 0 && (visit->admission.applies || visit->admission.changes != NULL)) {
        visit->phase = VISIT_COLLECTING;
        tell(visit, WIRE_RAN, 0, 0);
        return;
    }
    visit->phase = VISIT_OVER;
    answer(visit);
}

static int keep_time(struct holder *holder, struct visit *visit, struct error *error)
{
    struct job *job = visit->job;
    const uint64_t now = now_ms();
    if (now >= visit->time_limit && job->exited) {
        /* It was in time, and only its output is still on the way. */
        visit->time_limit = NEVER;
        visit->give_up_at = now + ANSWER_MS;
    } else if (now >= visit->time_limit) {
        visit->timed_out = true;
        visit->time_limit = NEVER;
        visit->kill_at = now + visit->admission.kill_after;
        job_signal(job, SIGTERM, true);
    } else if (now >= visit->kill_at) {
        kill_command(visit);
    } else if (now >= visit->give_up_at) {
        visit->give_up_at = NEVER;
        const bool is_deaf = !job->exited && job->unanswered > 0;
        visit_dismiss(holder, visit, OUTCOME_TIME_LIMIT, EXIT_TIME_LIMIT, NULL);
        if (is_deaf)
            return fail(error, "ended the sandbox, which does not answer");
    }

    if (job->exited &&
        (visit->timed_out || (job->ending != ENDING_EXIT && job->code == visit->last_signal)))
        visit->leave_at = MIN(visit->leave_at, now + LAST_WORDS_MS);
    if (now >= visit->leave_at) {
        visit->leave_at = NEVER;
        if (!job_flushed(job) && visit->timed_out)
            job_abandon(job);
        else if (!job_flushed(job))
            visit_dismiss(holder, visit, OUTCOME_SIGNAL, EXIT_SIGNAL_BASE + visit->last_signal,
                          NULL);
    }
    return 0;
}

int visit_step(struct holder *holder, struct visit *visit, struct error *error)
{
    if (visit->phase == VISIT_COLLECTING && now_ms() >= visit->give_up_at) {
        visit->give_up_at = NEVER;
        if (holder->copy->job != NULL)
            visit_dismiss(holder, visit, OUTCOME_TIME_LIMIT, EXIT_TIME_LIMIT,
                          "the sandbox did not hand its changes over in time");
    }
    if (visit->job == NULL)
        return 0;
    /* Without a keyboard, the joiner has no job to stop along with the command. */
    if (visit->job->stopped && request_get(&visit->order, "keyboard") != NULL)
        tell(visit, WIRE_STOPPED, 0, 0);
    else if (visit->job->stopped)
        take_signal(visit, SIGCONT, true);
    visit->job->stopped = false;
    if (keep_time(holder, visit, error) < 0)
        return -1;
    if (job_complete(visit->job) && job_flushed(visit->job))
        after_command(holder, visit);
    return 0;
}

uint64_t visit_deadline(const struct visit *visit)
{
    return MIN(MIN(visit->time_limit, visit->kill_at), MIN(visit->give_up_at, visit->leave_at));
}

struct errand visit_errand(const struct visit *visit)
{
    struct errand errand = {.output = visit->streams[1], .errors = visit->streams[2]};
    if (visit->phase == VISIT_COLLECTING) {
        errand.apply = visit->admission.applies;
        errand.changes = visit->admission.changes;
    }
    return errand;
}

void visit_served(struct holder *holder, struct visit *visit)
{
    if (holder->copy->failed)
        fail_visit(visit, holder->copy->error.text);
    if (visit->phase == VISIT_PREPARING && !holder->copy->failed)
        run(holder, visit);
    else
        answer(visit);
}
