#include "base/watch.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/units.h"

void watch_clear(struct watch *watch)
{
    watch->fds.count = 0;
    watch->hurry = false;
    watch->until_ms = 0;
}

void watch_add(struct watch *watch, int fd, short events)
{
    if (fd >= 0)
        vec_push(&watch->fds, (struct pollfd){.fd = fd, .events = events});
}

void watch_until(struct watch *watch, uint64_t time_ms)
{
    if (time_ms != 0 && (watch->until_ms == 0 || time_ms < watch->until_ms))
        watch->until_ms = time_ms;
}

void watch_wait(struct watch *watch, int timeout_ms)
{
    if (watch->until_ms != 0) {
        const uint64_t now = now_ms();
        const int left = (int)MIN(MAX(watch->until_ms, now) - now, INT_MAX);
        timeout_ms = timeout_ms < 0 ? left : MIN(timeout_ms, left);
    }
    poll(watch->fds.items, watch->fds.count, watch->hurry ? 0 : timeout_ms);
}

short watch_events(const struct watch *watch, int fd)
{
    vec_each (entry, &watch->fds) {
        if (entry->fd == fd)
            return entry->revents;
    }
    return 0;
}

bool watch_ready(const struct watch *watch, int fd, short events)
{
    return watch_events(watch, fd) & (events | POLLERR | POLLHUP | POLLNVAL);
}

void watch_free(struct watch *watch)
{
    free(watch->fds.items);
    *watch = (struct watch){0};
}

int watch_turn(struct watch *watch, const struct part *parts, size_t count, struct error *error)
{
    for (const struct part *part = parts; part < parts + count; part++) {
        if (part->watch != NULL)
            part->watch(part->context, watch);
    }
    watch_wait(watch, -1);
    int result = 0;
    for (const struct part *part = parts; part < parts + count && result == 0; part++)
        result = part->step ? part->step(part->context, watch, error) : 0;
    watch_clear(watch);
    return result;
}
