#include "hold/peer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file_clock.h"
#include "base/program.h"
#include "base/units.h"
#include "channel/caller.h"
#include "channel/ending.h"
#include "channel/request.h"
#include "hold/rules.h"
#include "hold/wire.h"

enum {
    /* For the agent to answer SIGKILL. Generous, since every command ends if it does not. */
    ANSWER_MS = 30 * 1000,
    /* After a command was ended, how long its reader has to take the remaining output. */
    DRAIN_MS = 2000,
};

static bool is_due(uint64_t time)
{
    return time != 0 && now_ms() >= time;
}

static void leave_soon(struct peer *peer)
{
    if (peer->leave_at == 0)
        peer->leave_at = now_ms() + DRAIN_MS;
}

static bool writes_back(const struct peer *peer)
{
    return peer->accepted.applies || peer->accepted.changes != NULL || peer->keeps.count > 0;
}

static void tell(const struct peer *peer, enum wire_kind kind, uint32_t value, uint32_t detail)
{
    const size_t length = kind == WIRE_END ? MIN(peer->lines.length, WIRE_PAYLOAD) : 0;
    const int files[] = {peer->messages, peer->layer < 0 ? peer->messages : peer->layer,
                         peer->messages};
    if (peer->fd >= 0)
        wire_send(peer->fd, (struct wire_header){kind, value, detail}, peer->lines.data, length,
                  kind == WIRE_END && peer->messages >= 0 ? files : NULL);
}

static void close_streams(struct peer *peer)
{
    for (size_t i = 0; i < COUNT_OF(peer->streams); i++) {
        cleanup_close(&peer->streams[i]);
        peer->streams[i] = -1;
    }
}

static void add_line(struct peer *peer, const char *line)
{
    for (; line != NULL && *line != '\0'; line++)
        text_add_n(&peer->lines, *line == '\n' ? " " : line, 1);
    text_add(&peer->lines, "\n");
}

static struct event begin_event(const struct peer *peer, const char *name)
{
    struct event event = event_begin(name);
    event_number(&event, "join", (int64_t)peer->number);
    return event;
}

/* The streams close first, so that they have ended by the time that the joiner has. */
static void answer(struct peer *peer)
{
    if (peer->fd < 0)
        return;
    close_streams(peer);
    if (peer->number != 0) {
        struct event event = begin_event(peer, "leave");
        event_string(&event, "reason", outcome_name(peer->outcome));
        event_number(&event, "status", peer->status);
        event_end(&event);
    }
    tell(peer, WIRE_END, (uint32_t)peer->status, peer->outcome);
    /* A worker of the copy may have the descriptor too. */
    shutdown(peer->fd, SHUT_WR);
    close(fd_take(&peer->fd));
    if (peer->job == NULL)
        peer->phase = PEER_OVER;
}

static void kill_command(struct peer *peer)
{
    job_signal(peer->job, SIGKILL, true);
    peer->time_limit.at_ms = 0;
    peer->give_up_at = now_ms() + ANSWER_MS;
}

void peer_dismiss(struct holder *holder, struct peer *peer, enum outcome outcome, int status,
                  const char *why)
{
    if (peer->fd < 0)
        return;
    if (peer->job != NULL) {
        if (!peer->job->exited)
            kill_command(peer);
        job_abandon(peer->job);
    }
    holder->has_leftovers |= peer->phase == PEER_COLLECTING && peer->accepted.applies;
    if (holder->served == peer) {
        copy_disown(holder->copy);
        holder->served = NULL;
    }
    peer->outcome = outcome;
    peer->status = status;
    peer->leave_at = 0;
    if (peer->job == NULL)
        peer->give_up_at = 0;
    add_line(peer, why);
    answer(peer);
}

static void refuse_peer(struct holder *holder, struct peer *peer, const char *why)
{
    peer_dismiss(holder, peer, OUTCOME_FAILURE, EXIT_REFUSED, why);
}

struct peer *peer_open(struct holder *holder, int fd)
{
    struct peer *peer = mem_alloc(sizeof(*peer));
    *peer = (struct peer){.fd = fd, .streams = {-1, -1, -1}, .messages = -1, .layer = -1};
    struct error error;
    peer->pid = socket_check_peer(fd, &error);
    if (peer->pid < 0) {
        struct event event = event_begin("join");
        event_string(&event, "verdict", "deny");
        event_string(&event, "reason", "stranger");
        event_end(&event);
        error_prefix(&error, "the holder refuses the connection");
        refuse_peer(holder, peer, error.text);
    }
    return peer;
}

void peer_free(struct peer *peer)
{
    cleanup_close(&peer->fd);
    close_streams(peer);
    cleanup_close(&peer->messages);
    cleanup_close(&peer->layer);
    strlist_free(&peer->keeps);
    text_free(&peer->order);
    text_free(&peer->accepted.request);
    text_free(&peer->lines);
    free(peer);
}

/*
 * Write-back takes a file that is older than this for another command's. An exact time costs up to
 * a tick of the files' clock, so it is waited for only if the copy can hold such a file.
 */
static uint64_t start_time(const struct holder *holder, const struct peer *peer)
{
    const bool has_others = holder->peers.count > 1 || holder->unapplied_since != UINT64_MAX;
    if (holder->copy != NULL && peer->accepted.applies && has_others)
        return file_clock_mark();
    return clock_nanoseconds(CLOCK_REALTIME_COARSE);
}

static void run(struct holder *holder, struct peer *peer)
{
    const struct accepted_order *accepted = &peer->accepted;
    int fds[3];
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = fd_take(&peer->streams[i]);
    peer->since = start_time(holder, peer);
    /* If that fails the sandbox ends, and the command with it. */
    if (holder->tier.begin != NULL)
        holder->tier.begin(holder->tier.context, &peer->lines);
    peer->job = client_start(holder->client, &peer->accepted.request, fds);
    peer->job->may_stop = accepted->has_terminal;
    peer->phase = PEER_RUNNING;
    peer->time_limit = deadline_start(now_ms(), accepted->timeout, accepted->kill_after);
    tell(peer, WIRE_RUNNING, accepted->has_terminal, holder->tier.is_vm);
}

/* Once any copy has the host's edits. */
static void proceed(struct holder *holder, struct peer *peer)
{
    if (request_get(&peer->order, "save") != NULL)
        peer->phase = PEER_SAVING;
    else
        run(holder, peer);
}

static void prepare(struct holder *holder, struct peer *peer)
{
    struct error error;
    if (holder->copy == NULL) {
        proceed(holder, peer);
        return;
    }
    if ((peer->accepted.changes != NULL && (peer->layer = spool_open(&error)) < 0) ||
        (peer->messages = spool_open(&error)) < 0) {
        refuse_peer(holder, peer, error.text);
        return;
    }
    vec_each (glob, &holder->copy->keeps)
        strlist_add(&peer->keeps, *glob);
    struct cursor records = cursor_over(peer->order.data, peer->order.length);
    for (const char *glob; (glob = request_next(&records, "keep")) != NULL;)
        strlist_add(&peer->keeps, glob);
    peer->phase = PEER_PREPARING;
}

static void take_order(struct holder *holder, struct peer *peer)
{
    if (request_get(&peer->order, "stop") != NULL) {
        close_streams(peer);
        peer->phase = PEER_STOPPING;
        holder_end(holder);
        return;
    }
    struct error error;
    if (request_get(&peer->order, "change") != NULL) {
        if (rules_change(holder->gate, &peer->order, &error) < 0)
            refuse_peer(holder, peer, error.text);
        else
            peer_dismiss(holder, peer, OUTCOME_EXIT, 0, NULL);
        return;
    }
    if (request_get(&peer->order, "save") != NULL) {
        if (holder->tier.save == NULL)
            refuse_peer(holder, peer, "the sandbox is a process, and only a VM can be saved");
        else
            prepare(holder, peer);
        return;
    }
    const bool is_accepted =
        order_accept(&peer->order, &holder->terms, &peer->accepted, &error) == 0;
    peer->number = is_accepted ? ++holder->peer_count : 0;
    struct event event = is_accepted ? begin_event(peer, "join") : event_begin("join");
    event_string(&event, "verdict", is_accepted ? "allow" : "deny");
    event_string(&event, "reason", is_accepted ? "owner" : "policy");
    event_number(&event, "pid", peer->pid);
    event_end(&event);
    if (!is_accepted)
        refuse_peer(holder, peer, error.text);
    else
        prepare(holder, peer);
}

static void take_piece(struct holder *holder, struct peer *peer, struct wire_message *message)
{
    const bool starts = message->header.kind == WIRE_START;
    if (message->header.value != WIRE_VERSION || (!starts && message->header.kind != WIRE_PIECE) ||
        peer->order.length > REQUEST_LIMIT) {
        refuse_peer(holder, peer, "the holder does not understand this; is it of another version?");
        return;
    }
    text_add_n(&peer->order, message->payload, message->length);
    if (!starts)
        return;
    if (message->fds[0] < 0) {
        refuse_peer(holder, peer, "the holder has too many open files");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(peer->streams); i++) {
        if ((fcntl(message->fds[i], F_GETFL) & O_PATH) == 0)
            peer->streams[i] = fd_take(&message->fds[i]);
    }
    take_order(holder, peer);
}

static void take_signal(struct peer *peer, int signal, bool whole_job)
{
    if (!peer->job->exited)
        job_signal(peer->job, signal, whole_job);
    if (signal == SIGCONT)
        peer->job->may_stop = peer->accepted.has_terminal;
    else if (signal != SIGSTOP && signal != SIGWINCH)
        peer->last_signal = signal;
    /* The joiner waits only for a stalled reader, and this signal would have ended a command. */
    if (peer->job->exited && peer->last_signal == signal)
        leave_soon(peer);
}

void peer_listen(struct holder *holder, struct peer *peer)
{
    static struct wire_message message;
    const int result = peer->fd < 0 ? 0 : wire_receive(peer->fd, &message);
    if (result < 0)
        peer_dismiss(holder, peer, OUTCOME_SIGNAL, EXIT_SIGNAL_BASE + SIGKILL, NULL);
    if (result <= 0)
        return;
    const struct wire_header header = message.header;
    if (peer->phase == PEER_ORDERING)
        take_piece(holder, peer, &message);
    else if (peer->job != NULL && header.kind == WIRE_RESIZE)
        job_resize(peer->job, header.value);
    else if (peer->job != NULL && header.kind == WIRE_SIGNAL && header.value - 1 < NSIG - 1)
        take_signal(peer, (int)header.value, header.detail);
    for (size_t i = 0; i < COUNT_OF(message.fds); i++)
        cleanup_close(&message.fds[i]);
}

static void fail_peer(struct peer *peer, const char *why)
{
    add_line(peer, why);
    if (peer->time_limit.is_reached)
        return;
    peer->outcome = OUTCOME_FAILURE;
    peer->status = EXIT_REFUSED;
}

static void after_command(struct holder *holder, struct peer *peer)
{
    struct error error;
    peer->status = job_status(peer->job, &peer->outcome);
    if (peer->time_limit.is_reached) {
        peer->outcome = OUTCOME_TIME_LIMIT;
        peer->status = EXIT_TIME_LIMIT;
    } else if (peer->outcome == OUTCOME_OUT_OF_MEMORY) {
        add_line(peer, "the command ran out of memory in the VM; --ram gives it more");
    }
    if (job_check_outputs(peer->job, &error) < 0)
        fail_peer(peer, error.text);
    client_forget(holder->client, peer->job);
    peer->job = NULL;
    if (holder->tier.settle != NULL && holder->tier.settle(holder->tier.context, &peer->lines) < 0)
        fail_peer(peer, NULL);

    peer->time_limit.at_ms = peer->leave_at = 0;
    /* A joiner with a time limit does not wait for ever on an agent that has gone silent. */
    peer->give_up_at = peer->accepted.timeout ? now_ms() + ANSWER_MS : 0;
    holder->unapplied_since = MIN(holder->unapplied_since, peer->since);
    peer->has_failed = peer->accepted.applies && (peer->status != 0 || peer->fd < 0);
    peer->accepted.applies &= !peer->has_failed;
    /* Until a sync shows that there are none. */
    holder->has_leftovers |= peer->has_failed;
    if (peer->time_limit.is_reached)
        strlist_free(&peer->keeps);
    if (peer->fd >= 0 && (writes_back(peer) || peer->has_failed)) {
        peer->phase = PEER_COLLECTING;
        tell(peer, WIRE_RAN, writes_back(peer), 0);
        return;
    }
    peer->phase = PEER_OVER;
    answer(peer);
}

static int keep_time(struct holder *holder, struct peer *peer, struct error *error)
{
    struct job *job = peer->job;
    const uint64_t now = now_ms();
    if (job->exited && !peer->time_limit.is_reached && is_due(peer->time_limit.at_ms)) {
        /* The command ended in time, and only its output is still on the way. */
        peer->time_limit.at_ms = 0;
        peer->give_up_at = now + ANSWER_MS;
    }
    const int due =
        job->exited && !peer->time_limit.is_reached ? 0 : deadline_step(&peer->time_limit, now);
    if (due == SIGTERM) {
        job_signal(job, SIGTERM, true);
    } else if (due == SIGKILL) {
        kill_command(peer);
    } else if (is_due(peer->give_up_at)) {
        peer->give_up_at = 0;
        const bool is_silent = !job->exited && job->unanswered > 0;
        peer_dismiss(holder, peer, OUTCOME_TIME_LIMIT, EXIT_TIME_LIMIT, NULL);
        if (is_silent)
            return fail(error, "ended the sandbox, which does not answer");
    }

    if (job->exited && (peer->time_limit.is_reached ||
                        (job->ending != ENDING_EXIT && job->code == peer->last_signal)))
        leave_soon(peer);
    if (is_due(peer->leave_at)) {
        peer->leave_at = 0;
        if (!job_flushed(job) && peer->time_limit.is_reached)
            job_abandon(job);
        else if (!job_flushed(job))
            peer_dismiss(holder, peer, OUTCOME_SIGNAL, EXIT_SIGNAL_BASE + peer->last_signal, NULL);
    }
    return 0;
}

/* For a joiner with a time limit, whose command is over. A sync that moves gets more time. */
static void limit_sync(struct holder *holder, struct peer *peer)
{
    const struct copy *copy = holder->copy;
    const bool is_served = holder->served == peer;
    peer->give_up_at = (copy->job ? copy->moved_at : now_ms()) + ANSWER_MS;
    if (!is_due(peer->give_up_at))
        return;
    if (!writes_back(peer) || (is_served && copy->phase == COPY_PROBING))
        peer_dismiss(holder, peer, peer->outcome, peer->status, NULL);
    /* Past that phase the changes may have been applied, which status 124 would deny. */
    else if (is_served && copy->phase != COPY_GETTING)
        refuse_peer(holder, peer, "the changes are applied, but the sandbox does not answer");
    else
        peer_dismiss(holder, peer, OUTCOME_TIME_LIMIT, EXIT_TIME_LIMIT,
                     "the sandbox did not hand its changes over in time");
}

int peer_step(struct holder *holder, struct peer *peer, struct error *error)
{
    if (peer->phase == PEER_COLLECTING && is_due(peer->give_up_at))
        limit_sync(holder, peer);
    if (peer->job == NULL)
        return 0;
    /* Without a keyboard, the joiner has no job to stop along with the command. */
    if (peer->job->stopped && request_get(&peer->order, "keyboard") != NULL)
        tell(peer, WIRE_STOPPED, 0, 0);
    else if (peer->job->stopped)
        take_signal(peer, SIGCONT, true);
    peer->job->stopped = false;
    if (keep_time(holder, peer, error) < 0)
        return -1;
    if (job_complete(peer->job) && job_flushed(peer->job))
        after_command(holder, peer);
    return 0;
}

void peer_watch(const struct peer *peer, struct watch *watch)
{
    watch_add(watch, peer->fd, POLLIN);
    watch_until(watch, peer->time_limit.at_ms);
    watch_until(watch, peer->give_up_at);
    watch_until(watch, peer->leave_at);
}

struct sync_request peer_sync_request(const struct peer *peer)
{
    struct sync_request request = {.output = peer->layer, .errors = peer->messages};
    if (peer->phase == PEER_COLLECTING) {
        request.apply = peer->accepted.applies;
        request.keeps = &peer->keeps;
        request.changes = peer->accepted.changes ? "-" : NULL;
        request.probes = peer->has_failed;
        request.since = peer->since;
    }
    return request;
}

/* The copy keeps what was not applied, so neither this joiner nor a later one may be surprised. */
static void tell_of_leftovers(struct holder *holder, struct peer *peer)
{
    const struct copy *copy = holder->copy;
    if (!peer->has_failed && !peer->accepted.applies)
        return;
    if (copy->applied && copy->has_changes && holder->has_leftovers)
        add_line(peer, "this also applied any changes that an earlier command had left in the "
                       "copy, when it failed or met a conflict");
    else if (!copy->applied && copy->has_changes && peer->has_failed)
        add_line(peer, "the command failed, so the changes were not applied; they stay in the "
                       "copy, and the next apply includes them");
    else if (!copy->applied && copy->has_changes)
        add_line(peer, "the changes also stay in the copy, and the next apply includes them");
    holder->has_leftovers = !copy->applied && (copy->has_changes || copy->failed);
}

void peer_served(struct holder *holder, struct peer *peer)
{
    const bool is_over = peer->phase == PEER_COLLECTING;
    /* A probe that fails takes nothing from the user, who wants the command's own status. */
    if (holder->copy->failed && (!is_over || writes_back(peer)))
        fail_peer(peer, holder->copy->error.text);
    if (is_over)
        tell_of_leftovers(holder, peer);
    if (peer->phase == PEER_PREPARING && !holder->copy->failed)
        proceed(holder, peer);
    else
        answer(peer);
}
