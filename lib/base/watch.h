/* The descriptors of one turn of an event loop. Each part adds its own, and asks afterwards. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* All zeroes is empty. */
struct watch {
    VEC(struct pollfd) fds;
    /* Someone has work that needs no descriptor, so the turn must not sleep. */
    bool hurry;
    /* When the turn must end at the latest, by now_ms; 0 is never. */
    uint64_t until_ms;
};

void watch_clear(struct watch *watch);
/* A negative descriptor is ignored. */
void watch_add(struct watch *watch, int fd, short events);
/* Has the turn end by that time of now_ms. 0 is ignored. */
void watch_until(struct watch *watch, uint64_t time_ms);
/* Sleeps until something is ready, or for `timeout_ms`; -1 is for ever. */
void watch_wait(struct watch *watch, int timeout_ms);
/* The revents of `fd`. */
short watch_events(const struct watch *watch, int fd);
/* Whether `fd` has one of the events, an error or a hang-up. */
bool watch_ready(const struct watch *watch, int fd, short events);
void watch_free(struct watch *watch);
#define AUTO_WATCH __attribute__((cleanup(watch_free)))

/* One of the things that a loop attends to. All zeroes is none. */
struct part {
    void *context;
    void (*watch)(void *context, struct watch *watch);
    int (*step)(void *context, const struct watch *watch, struct error *error);
};

/* One turn: has the parts add to `watch`, waits, and lets each act until one fails. */
MUST_CHECK int watch_turn(struct watch *watch, const struct part *parts, size_t count,
                          struct error *error);
