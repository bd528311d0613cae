#include "hold/holder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/program.h"
#include "base/units.h"
#include "channel/caller.h"
#include "hold/visit.h"

enum {
    /* Each takes up to six descriptors. Further joiners wait for a place. */
    MOST_VISITS = 128,
    OUT_OF_FILES_MS = 100,
    /* A signal to the whole group comes again from each parent in the chain. */
    ECHO_MS = 1000,
};

int holder_listen(struct holder *holder, const struct hold_options *options, struct policy *policy,
                  struct error *error)
{
    holder->options = options;
    if (options->ready_fd > STDERR_FILENO)
        fcntl((int)options->ready_fd, F_SETFD, FD_CLOEXEC);
    if (listener_open(&holder->listener, options->hold, error) < 0)
        return -1;
    return hold_hide(policy, options->hold, error);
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

static int take_signal(struct holder *holder, struct error *error)
{
    struct signalfd_siginfo info;
    if (read(holder->signals->signals, &info, sizeof(info)) != sizeof(info))
        return 0;
    const int number = (int)info.ssi_signo;
    if (number == SIGCHLD || number == SIGURG || number == SIGWINCH || number == SIGCONT ||
        (pid_t)info.ssi_pid == getpid() || caller_ignores(number))
        return 0;
    if (number == SIGTSTP) {
        stop_self(SIGTSTP);
        return 0;
    }
    holder->signals->interrupted |= number == SIGINT && info.ssi_code == SI_KERNEL;
    holder->insisted = holder->ending && now_ms() >= holder->ending_since + ECHO_MS;
    holder->signal = number;
    holder_end(holder);
    return holder->insisted ? fail(error, "interrupted") : 0;
}

static void admit(struct holder *holder)
{
    const int fd = accept4(holder->listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        holder->accept_at = errno == EAGAIN ? 0 : now_ms() + OUT_OF_FILES_MS;
        return;
    }
    struct visit *visit = visit_open(holder, fd);
    vec_push(&holder->visits, visit);
    /* The order is usually there already. */
    visit_listen(holder, visit);
}

static void run_errands(struct holder *holder)
{
    struct copy *copy = holder->copy;
    copy_step(copy);
    while (copy->phase == COPY_IDLE) {
        struct visit *done = holder->served;
        holder->served = NULL;
        if (done != NULL)
            visit_served(holder, done);
        vec_each (visit, &holder->visits) {
            if (holder->served == NULL &&
                ((*visit)->phase == VISIT_PREPARING || (*visit)->phase == VISIT_COLLECTING))
                holder->served = *visit;
        }
        if (holder->served == NULL)
            return;
        copy_begin(copy, visit_errand(holder->served));
    }
}

static void clear_away(struct holder *holder)
{
    size_t kept = 0;
    vec_each (visit, &holder->visits) {
        if ((*visit)->phase == VISIT_OVER)
            visit_free(*visit);
        else
            holder->visits.items[kept++] = *visit;
    }
    holder->visits.count = kept;
}

static void wait_for_news(struct holder *holder)
{
    struct watch *watch = &holder->watch;
    const uint64_t now = now_ms();
    uint64_t next = holder->accept_at > now ? holder->accept_at : UINT64_MAX;
    watch_clear(watch);
    watch_add(watch, holder->signals->signals, POLLIN);
    if (holder->ready && !holder->ending && holder->accept_at <= now &&
        holder->visits.count < MOST_VISITS)
        watch_add(watch, holder->listener.fd, POLLIN);
    vec_each (visit, &holder->visits) {
        watch_add(watch, (*visit)->fd, POLLIN);
        next = MIN(next, visit_deadline(*visit));
    }
    holder->tier.watch(holder->tier.context, watch);
    client_watch(holder->client, watch);
    watch_wait(watch, next == UINT64_MAX ? -1 : next <= now ? 0 : (int)MIN(next - now, INT_MAX));
}

static int turn(struct holder *holder, struct error *error)
{
    const struct watch *watch = &holder->watch;
    wait_for_news(holder);
    /* Before the copy looks for its worker, or the SIGCHLD of one that ends in between is lost. */
    if (watch_ready(watch, holder->signals->signals, POLLIN) && take_signal(holder, error) < 0)
        return -1;
    const bool lives = holder->tier.attend(holder->tier.context, watch);
    /* First, or a command could take its joiner's death for the end of its input. */
    vec_each (visit, &holder->visits) {
        if (watch_ready(watch, (*visit)->fd, POLLIN))
            visit_listen(holder, *visit);
    }
    if (client_step(holder->client, watch, error) < 0)
        return -1;
    if (!holder->ending && watch_ready(watch, holder->listener.fd, POLLIN))
        admit(holder);
    vec_each (visit, &holder->visits) {
        if (visit_step(holder, *visit, error) < 0)
            return -1;
    }
    if (holder->copy != NULL)
        run_errands(holder);
    clear_away(holder);

    holder->died = !lives || holder->client->channel.closed;
    if (holder->died)
        return fail(error, holder->tier.is_vm ? "the VM died" : "the sandbox has ended");
    if (!holder->ready && holder->client->greeted)
        announce(holder);
    return 0;
}

/* With `spare`, those whose commands are over may still have their changes. */
static void dismiss_all(struct holder *holder, bool spare, const char *why)
{
    vec_each (entry, &holder->visits) {
        struct visit *visit = *entry;
        if (visit->phase != VISIT_STOPPING && !(spare && visit->phase == VISIT_COLLECTING))
            visit_dismiss(holder, visit, OUTCOME_FAILURE, EXIT_REFUSED, why);
    }
}

/* An errand that nobody waits for could keep the holder for as long as the agent likes. */
static bool owes_errands(const struct holder *holder)
{
    vec_each (visit, &holder->visits) {
        if ((*visit)->phase == VISIT_COLLECTING)
            return true;
    }
    return holder->changes != NULL && holder->copy->phase != COPY_IDLE;
}

static int finish_errands(struct holder *holder, struct error *error)
{
    while (owes_errands(holder)) {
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
    if (finish_errands(holder, error) < 0)
        return -1;
    if (holder->changes == NULL)
        return 0;
    copy_begin(holder->copy,
               (struct errand){false, holder->changes, true, STDOUT_FILENO, STDERR_FILENO});
    if (finish_errands(holder, error) < 0)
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
    vec_each (visit, &holder->visits) {
        if ((*visit)->phase == VISIT_STOPPING)
            visit_dismiss(holder, *visit, status ? OUTCOME_FAILURE : OUTCOME_EXIT, status,
                          status ? "the holder has ended with a failure" : NULL);
        visit_free(*visit);
    }
    free(holder->visits.items);
    free(holder->watch.fds.items);
}
