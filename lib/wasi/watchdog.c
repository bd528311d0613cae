#include "wasi/watchdog.h"

#include <errno.h>
#include <poll.h>
#include <sys/timerfd.h>
#include <unistd.h>

static _Noreturn void stop(const struct ending *ending)
{
    ending_record(ending, 0);
    /* The guest may have filled the pipe. */
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 100) > 0)
        report("%s", ending->error.text);
    _exit(ending->status);
}

static void on_timer(struct watchdog *watchdog)
{
    /* Setting the timer clears it, so there is nothing to read if the instance has ended. */
    uint64_t expirations;
    if (read(watchdog->timer, &expirations, sizeof(expirations)) < 0)
        return;
    if (watchdog->guest->limits.interruptible && !watchdog->interrupted) {
        watchdog->interrupted = true;
        wasmtime_engine_increment_epoch(watchdog->guest->engine);
        return;
    }
    struct ending ending = {
        .outcome = OUTCOME_TIME_LIMIT, .status = EXIT_TIME_LIMIT, .cause = "timeout"};
    error_set(&ending.error, "%s: stopped at the time limit", watchdog->guest->path);
    if (watchdog->interrupted)
        error_advise(&ending.error, "it was waiting in a call, so no further line is run");
    stop(&ending);
}

static void *watch(void *context)
{
    struct watchdog *watchdog = context;
    struct pollfd sources[] = {{watchdog->timer, POLLIN, 0}, {watchdog->jail->changes, POLLPRI, 0}};
    struct ending ending = {.outcome = OUTCOME_FAILURE, .status = EXIT_REFUSED};
    for (;;) {
        int ready = poll(sources, COUNT_OF(sources), -1);
        if (ready < 0 && errno == EINTR)
            continue;
        int checked = ready < 0 ? fail_errno(&ending.error, "cannot watch the guest")
                                : jail_check(watchdog->jail, &ending.error);
        pthread_mutex_lock(&watchdog->lock);
        if (checked < 0)
            stop(&ending);
        if (sources[0].revents != 0)
            on_timer(watchdog);
        pthread_mutex_unlock(&watchdog->lock);
    }
    return NULL;
}

int watchdog_start(struct watchdog *watchdog, const struct guest *guest, const struct jail *jail,
                   struct error *error)
{
    *watchdog = (struct watchdog){
        .guest = guest, .jail = jail, .timer = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (guest->limits.timeout_ms != 0 &&
        (watchdog->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)) < 0)
        return fail_errno(error, "cannot make a timer");
    if (watchdog->timer < 0 && jail->changes < 0)
        return 0;
    pthread_t thread;
    errno = pthread_create(&thread, NULL, watch, watchdog);
    return errno ? fail_errno(error, "cannot start a thread") : 0;
}

int watchdog_arm(struct watchdog *watchdog, struct error *error)
{
    uint64_t ms = watchdog->guest->limits.timeout_ms;
    struct itimerspec time = {.it_value = {(time_t)(ms / 1000), (long)(ms % 1000) * 1000000},
                              .it_interval = {1, 0}};
    if (watchdog->timer >= 0 && timerfd_settime(watchdog->timer, 0, &time, NULL) < 0)
        return fail_errno(error, "cannot set the time limit");
    return 0;
}

bool watchdog_disarm(struct watchdog *watchdog)
{
    if (watchdog->timer < 0)
        return false;
    pthread_mutex_lock(&watchdog->lock);
    timerfd_settime(watchdog->timer, 0, &(struct itimerspec){0}, NULL);
    bool interrupted = watchdog->interrupted;
    watchdog->interrupted = false;
    pthread_mutex_unlock(&watchdog->lock);
    return interrupted;
}

void watchdog_retire(struct watchdog *watchdog)
{
    pthread_mutex_lock(&watchdog->lock);
}
