/*
 * Looks names up as the host's other programs would, with getaddrinfo, each in a thread of its own
 * so that a slow name holds up no other. An answer is shared for one second.
 */
#pragma once

#include <sys/queue.h>

#include "net/loop.h"
#include "plan/host.h"

enum {
    LOOKUP_ADDRESSES = 16
};

struct addresses {
    ip_address items[LOOKUP_ADDRESSES];
    size_t count;
};

struct lookup_result {
    /* As getaddrinfo ordered them, but with the families taking turns. */
    struct addresses addresses;
    /* 0, or an EAI_ code. */
    int failure;
};

struct lookup_waiter {
    void (*done)(struct lookup_waiter *waiter, const struct lookup_result *result);
    struct lookup *lookup;
    LIST_ENTRY(lookup_waiter) link;
};

/* How many run side by side: up to 1,024, as the limit on descriptors allows. Others queue. */
size_t lookups_at_once(void);
struct lookups *lookups_create(int loop, struct error *error);
/* May call `done` before it returns. */
void lookup_start(struct lookups *lookups, const char *name, struct lookup_waiter *waiter);
/* Does nothing if the waiter is not waiting. */
void lookup_cancel(struct lookup_waiter *waiter);
