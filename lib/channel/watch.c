#include "channel/watch.h"

void watch_clear(struct watch *watch)
{
    watch->fds.count = 0;
    watch->hurry = false;
}

void watch_add(struct watch *watch, int fd, short events)
{
    if (fd >= 0)
        vec_push(&watch->fds, (struct pollfd){.fd = fd, .events = events});
}

void watch_wait(struct watch *watch, int timeout_ms)
{
    poll(watch->fds.items, watch->fds.count, watch->hurry ? 0 : timeout_ms);
}

bool watch_ready(const struct watch *watch, int fd, short events)
{
    vec_each (entry, &watch->fds) {
        if (entry->fd == fd)
            return entry->revents & (events | POLLERR | POLLHUP | POLLNVAL);
    }
    return false;
}
