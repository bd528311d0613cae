#include "hold/holder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/program.h"
#include "base/units.h"
#include "chain/walls.h"
#include "channel/caller.h"
#include "channel/request.h"
#include "hold/peer.h"

enum {
    /* Each takes up to six descriptors. Further joiners wait for a place. */
    MOST_PEERS = 128,
    OUT_OF_FILES_MS = 100,
    /* A signal to the whole group comes again from each parent in the chain. */
    ECHO_MS = 1000,
    /* How long an ending holder waits for a sync that does not move. */
    LAST_SYNC_MS = 30 * 1000,
};

int holder_listen(struct holder *holder, const struct hold_options *options, struct plan *plan,
                  struct error *error)
{
    holder->options = options;
    holder->gate = note_take_fd(NOTE_ORDERS_TO_GATE);
    holder->unapplied_since = holder->applying_since = UINT64_MAX;
    if (options->ready_fd > STDERR_FILENO)
        fcntl((int)options->ready_fd, F_SETFD, FD_CLOEXEC);
    if (listener_open(&holder->listener, options->hold, error) < 0)
        return -1;
    /* That keeps the socket, and the way to it, in place too. */
    guard_rules_add(&plan->guards, GUARD_HIDE, holder->listener.path);
    return 0;
}

static void announce(struct holder *holder)
{
    holder->ready = true;
    struct event event = event_begin("ready");
    event_string(&event, "socket", holder->listener.path);
    event_end(&event);
    const int fd = (int)holder->options->ready_fd;
    if (fd > 0)
        write_all(fd, "\n", 1);
    if (fd > STDERR_FILENO)
        close(fd);
}

void holder_end(struct holder *holder)
{
    if (!holder->ending)
        holder->ending_since = now_ms();
    holder->ending = true;
}

static void take_signal(void *context, struct caught signal)
{
    struct holder *holder = context;
    const int number = signal.number;
    if (number == SIGCHLD || number == SIGURG || number == SIGWINCH || number == SIGCONT ||
        caller_ignores(number))
        return;
    if (number == SIGTSTP) {
        stop_self(SIGTSTP);
        return;
    }
    holder->signals->interrupted |= number == SIGINT && signal.from_terminal;
    holder->insisted = holder->ending && now_ms() >= holder->ending_since + ECHO_MS;
    holder->signal = number;
    holder_end(holder);
}

static void accept_peer(struct holder *holder)
{
    const int fd = accept4(holder->listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        holder->accept_at = errno == EAGAIN ? 0 : now_ms() + OUT_OF_FILES_MS;
        return;
    }
    struct peer *peer = peer_open(holder, fd);
    vec_push(&holder->peers, peer);
    /* The order is usually there already. */
    peer_listen(holder, peer);
}

static void begin_sync(struct holder *holder)
{
    struct sync_request request = peer_sync_request(holder->served);
    request.others_since = holder->applying_since = holder->unapplied_since;
    holder->unapplied_since = UINT64_MAX;
    holder->copy->is_in_use = false;
    vec_each (peer, &holder->peers) {
        if ((*peer)->phase != PEER_RUNNING)
            continue;
        holder->copy->is_in_use = true;
        request.others_since = MIN(request.others_since, (*peer)->since);
    }
    if (request.others_since == UINT64_MAX)
        request.others_since = 0;
    holder->is_syncing = true;
    copy_begin(holder->copy, request);
}

static void end_sync(struct holder *holder)
{
    struct peer *done = holder->served;
    holder->served = NULL;
    holder->is_syncing = false;
    if (!holder->copy->applied)
        holder->unapplied_since = MIN(holder->unapplied_since, holder->applying_since);
    holder->applying_since = UINT64_MAX;
    if (done != NULL)
        peer_served(holder, done);
    else if (holder->copy->applied)
        holder->has_leftovers = false;
}

static void run_syncs(struct holder *holder)
{
    copy_step(holder->copy);
    while (holder->copy->phase == COPY_IDLE) {
        if (holder->is_syncing)
            end_sync(holder);
        vec_each (peer, &holder->peers) {
            if (holder->served == NULL &&
                ((*peer)->phase == PEER_PREPARING || (*peer)->phase == PEER_COLLECTING))
                holder->served = *peer;
        }
        if (holder->served == NULL)
            return;
        begin_sync(holder);
    }
}

/* A job's streams are the holder's, so a snapshot cannot have one. */
static int save_for(struct holder *holder, struct peer *saver, struct error *error)
{
    vec_each (peer, &holder->peers) {
        if ((*peer)->phase == PEER_RUNNING && (*peer)->fd >= 0) {
            peer_dismiss(holder, saver, OUTCOME_FAILURE, EXIT_REFUSED,
                         "a joined command is running, and a VM is saved between commands; to have "
                         "a server saved, start it in the background");
            return 0;
        }
    }
    if (holder->is_syncing || holder->client->jobs.count > 0)
        return 0;
    const char *target = request_get(&saver->order, "save");
    const int result = holder->tier.save(holder->tier.context, target, saver->fd, error);
    if (result != 0) {
        peer_dismiss(holder, saver, OUTCOME_FAILURE, EXIT_REFUSED, error->text);
        return result < 0 ? -1 : 0;
    }
    struct event event = event_begin("save");
    event_string(&event, "snapshot", target);
    event_end(&event);
    peer_dismiss(holder, saver, OUTCOME_EXIT, 0, NULL);
    return 0;
}

static void free_finished(struct holder *holder)
{
    size_t kept = 0;
    vec_each (peer, &holder->peers) {
        if ((*peer)->phase == PEER_OVER)
            peer_free(*peer);
        else
            holder->peers.items[kept++] = *peer;
    }
    holder->peers.count = kept;
}

static void wait_for_events(struct holder *holder)
{
    struct watch *watch = &holder->watch;
    const uint64_t now = now_ms();
    watch_clear(watch);
    if (holder->accept_at > now)
        watch_until(watch, holder->accept_at);
    if (holder->ending)
        watch_until(watch, now + ECHO_MS);
    watch_add(watch, holder->signals->signals, POLLIN);
    if (holder->ready && !holder->ending && holder->accept_at <= now &&
        holder->peers.count < MOST_PEERS)
        watch_add(watch, holder->listener.fd, POLLIN);
    vec_each (peer, &holder->peers)
        peer_watch(*peer, watch);
    holder->tier.watch(holder->tier.context, watch);
    client_watch(holder->client, watch);
    watch_wait(watch, -1);
}

static int turn(struct holder *holder, struct error *error)
{
    const struct watch *watch = &holder->watch;
    wait_for_events(holder);
    /* Before the copy looks for its worker, or the SIGCHLD of one that ends in between is lost. */
    if (watch_ready(watch, holder->signals->signals, POLLIN))
        relay_one(holder->signals->signals, take_signal, holder);
    if (holder->insisted)
        return fail(error, "interrupted");
    const bool lives = holder->tier.attend(holder->tier.context, watch);
    /* Before the client's step, or a command could take its joiner's death for end of input. */
    vec_each (peer, &holder->peers) {
        if (watch_ready(watch, (*peer)->fd, POLLIN))
            peer_listen(holder, *peer);
    }
    if (client_step(holder->client, watch, error) < 0)
        return -1;
    if (!holder->ending && watch_ready(watch, holder->listener.fd, POLLIN))
        accept_peer(holder);
    vec_each (peer, &holder->peers) {
        if (peer_step(holder, *peer, error) < 0)
            return -1;
    }
    if (holder->copy != NULL)
        run_syncs(holder);
    vec_each (peer, &holder->peers) {
        if ((*peer)->phase == PEER_SAVING && save_for(holder, *peer, error) < 0)
            return -1;
    }
    free_finished(holder);

    holder->died = !lives || holder->client->channel.closed;
    if (holder->died)
        return fail(error, holder->tier.is_vm ? "the VM died" : "the sandbox has ended");
    if (!holder->ready && holder->client->greeted)
        announce(holder);
    return 0;
}

/* With `spare`, a joiner whose command is over stays until its changes are written back. */
static void dismiss_all(struct holder *holder, bool spare, const char *why)
{
    vec_each (entry, &holder->peers) {
        struct peer *peer = *entry;
        if (peer->phase != PEER_STOPPING && !(spare && peer->phase == PEER_COLLECTING))
            peer_dismiss(holder, peer, OUTCOME_FAILURE, EXIT_REFUSED, why);
    }
}

/* Only syncs that somebody waits for count, or an agent could keep the holder for ever. */
static bool owes_syncs(const struct holder *holder)
{
    vec_each (peer, &holder->peers) {
        if ((*peer)->phase == PEER_COLLECTING)
            return true;
    }
    return holder->changes != NULL && holder->copy->phase != COPY_IDLE;
}

static int finish_syncs(struct holder *holder, struct error *error)
{
    while (owes_syncs(holder)) {
        const struct copy *copy = holder->copy;
        /* The file of --changes may be a FIFO that nobody reads. */
        const bool may_stall = copy->job != NULL || (copy->request.last && holder->signal != 0);
        if (may_stall && now_ms() > MAX(copy->moved_at, holder->ending_since) + LAST_SYNC_MS)
            return fail(error, "gave up waiting for the sandbox's changes to be saved");
        if (turn(holder, error) < 0)
            return -1;
    }
    return 0;
}

static int serve(struct holder *holder, struct error *error)
{
    while (!holder->ending) {
        if (turn(holder, error) < 0)
            return -1;
    }
    dismiss_all(holder, true, "the holder was told to end, and the sandbox with it");
    if (holder->copy == NULL || !holder->ready)
        return 0;
    if (finish_syncs(holder, error) < 0)
        return -1;
    if (holder->has_leftovers && holder->changes == NULL)
        report("any changes that a failed command or a conflict had left in the copy were dropped");
    if (holder->changes == NULL)
        return 0;
    copy_begin(holder->copy,
               (struct sync_request){
                   .changes = holder->changes, .last = true, .output = -1, .errors = -1});
    if (finish_syncs(holder, error) < 0)
        return -1;
    *error = holder->copy->error;
    return holder->copy->failed ? -1 : 0;
}

int holder_serve(struct holder *holder, struct error *error)
{
    /* A joiner's terminal may be one where the holder is in the background. */
    sigset_t background;
    sigemptyset(&background);
    sigaddset(&background, SIGTTOU);
    sigprocmask(SIG_BLOCK, &background, NULL);
    if (holder->client->greeted)
        announce(holder);
    const int result = serve(holder, error);
    if (result < 0)
        dismiss_all(holder, false, error->text);
    return result;
}

void holder_close(struct holder *holder, int status)
{
    listener_close(&holder->listener);
    vec_each (peer, &holder->peers) {
        if ((*peer)->phase == PEER_STOPPING)
            peer_dismiss(holder, *peer, status ? OUTCOME_FAILURE : OUTCOME_EXIT, status,
                         status ? "the holder has ended with a failure" : NULL);
        peer_free(*peer);
    }
    free(holder->peers.items);
    watch_free(&holder->watch);
}
