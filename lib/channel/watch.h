/* The descriptors of one turn of an event loop. Each part adds its own, and asks afterwards. */
#pragma once

#include <poll.h>
#include <stdbool.h>

#include "base/memory.h"

/* All zeroes is empty. */
struct watch {
    VEC(struct pollfd) fds;
    /* Someone has work that needs no descriptor, so the turn must not sleep. */
    bool hurry;
};

void watch_clear(struct watch *watch);
/* A negative descriptor is ignored. */
void watch_add(struct watch *watch, int fd, short events);
/* Sleeps until something is ready, or for `timeout_ms`; -1 is for ever. */
void watch_wait(struct watch *watch, int timeout_ms);
/* Whether `fd` has one of the events, an error or a hang-up. */
bool watch_ready(const struct watch *watch, int fd, short events);
