/* A time limit: SIGTERM when it is reached, and SIGKILL after a grace. Pure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    DEFAULT_KILL_AFTER_MS = 2000
};

/* All zeroes never comes. */
struct deadline {
    /* When deadline_step next has something to say; 0 is never. */
    uint64_t at_ms;
    uint64_t grace_ms;
    bool is_reached;
};

/* A `timeout_ms` of 0 is no limit. */
struct deadline deadline_start(uint64_t now, uint64_t timeout_ms, uint64_t grace_ms);
/* The signal that is due, each once; or 0. */
int deadline_step(struct deadline *deadline, uint64_t now);
