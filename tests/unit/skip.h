/* Skipping a unit test, and what to ask the kernel first. Include it after cmocka. */
#pragma once

#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

/* tests/run fails on a reason that tests/expected-skips lacks. */
#define SKIP(reason)                          \
    do {                                      \
        print_message("# skip %s\n", reason); \
        skip();                               \
    } while (0)

static inline bool kernel_has_landlock(void)
{
    const long query_version = 1;
    return syscall(SYS_landlock_create_ruleset, NULL, 0L, query_version) > 0;
}
