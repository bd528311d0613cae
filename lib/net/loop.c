#include "net/loop.h"

#include <errno.h>

#include "base/memory.h"

int loop_add(int loop, struct watcher *watcher, uint32_t events)
{
    return epoll_ctl(loop, EPOLL_CTL_ADD, watcher->fd, &(struct epoll_event){events, {watcher}});
}

int loop_again(int loop, struct watcher *watcher, uint32_t events)
{
    return epoll_ctl(loop, EPOLL_CTL_MOD, watcher->fd, &(struct epoll_event){events, {watcher}});
}

int loop_remove(int loop, const struct watcher *watcher)
{
    return epoll_ctl(loop, EPOLL_CTL_DEL, watcher->fd, NULL);
}

int loop_turn(int loop, int timeout_ms)
{
    struct epoll_event events[128];
    int count = epoll_wait(loop, events, COUNT_OF(events), timeout_ms);
    for (int i = 0; i < count; i++) {
        struct watcher *watcher = events[i].data.ptr;
        if (watcher->fd >= 0)
            watcher->ready(watcher, events[i].events);
    }
    return count < 0 && errno == EINTR ? 0 : count;
}
