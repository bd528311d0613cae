/* The clock that gives files their times. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline uint64_t clock_nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/*
 * A time that is later than the change time of any file written before the call, and no later than
 * that of any written after it. Files are stamped by a clock that ticks every few milliseconds, so
 * this waits for that clock to catch up.
 */
static inline uint64_t file_clock_mark(void)
{
    const uint64_t since = clock_nanoseconds(CLOCK_REALTIME);
    /* The bound is for a clock that is set back meanwhile. */
    for (int naps = 0; naps < 500 && clock_nanoseconds(CLOCK_REALTIME_COARSE) < since; naps++)
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    return since;
}
