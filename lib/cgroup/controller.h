/* The three limits that need a cgroup, and the control files that hold them in v1 and v2. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum controller {
    /* In bytes, swap included. */
    CONTROLLER_MEMORY,
    /* In thousandths of a processor. */
    CONTROLLER_CPU,
    /* In processes and threads. */
    CONTROLLER_PIDS,
    CONTROLLER_COUNT,
};

#define CGROUP_UNLIMITED UINT64_MAX

struct cgroup_limits {
    uint64_t of[CONTROLLER_COUNT];
};

#define CGROUP_NO_LIMITS                                         \
    {                                                            \
        {                                                        \
            CGROUP_UNLIMITED, CGROUP_UNLIMITED, CGROUP_UNLIMITED \
        }                                                        \
    }

/* The kernel's name. */
const char *controller_name(enum controller controller);
/* The name of the option, and of the feature for --best-effort. */
const char *controller_feature(enum controller controller);

MUST_CHECK int controller_set(enum controller controller, int directory, bool unified,
                              uint64_t limit, struct error *error);
/* Lowers `limits` to those that the v2 cgroup at `path` has. */
MUST_CHECK int controller_adopt_limits(const char *path, struct cgroup_limits *limits,
                                       struct error *error);

/*
 * The number after `key` in a file of "key value" lines, or with NULL the file's only one; or -1.
 */
int64_t control_read(int directory, const char *file, const char *key);
/* The same for a file's contents. */
int64_t control_parse(const char *contents, const char *key);
/* The contents of memory.max, pids.max or cpu.max, in the controller's unit. */
MUST_CHECK int control_parse_limit(enum controller controller, const char *contents,
                                   uint64_t *limit, struct error *error);
