/* An epoll loop. A watcher sits inside whatever it belongs to, and leaves when its fd is closed. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>

#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

struct watcher {
    int fd;
    void (*ready)(struct watcher *watcher, uint32_t events);
};

/* `loop` is from epoll_create1. These set errno only. */
int loop_add(int loop, struct watcher *watcher, uint32_t events);
/* Has an edge-triggered watcher called again, after the others have had their turn. */
int loop_again(int loop, struct watcher *watcher, uint32_t events);
/* For a watcher whose socket stays open in another process. */
int loop_remove(int loop, const struct watcher *watcher);
/* Waits once, and returns how many were ready. None of them may be freed until it has returned. */
int loop_turn(int loop, int timeout_ms);
