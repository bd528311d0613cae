/* The paths that a plan opens up, by their real names. Pure. */
#pragma once

#include "base/resolve.h"
#include "plan/rule.h"

enum {
    ACCESS_READ = 1 << 0,
    ACCESS_WRITE = 1 << 1,
    ACCESS_EXECUTE = 1 << 2,
    /* To a Unix socket that was made outside. */
    ACCESS_CONNECT = 1 << 3,
    /* The names in directories, and nothing else. */
    ACCESS_LIST = 1 << 4,
};

struct grant {
    char *path;
    mode_t type;
    unsigned access;
    /* NULL for what the toolchain grants itself. */
    const struct rule *rule;
};

/* All zeroes is no grants. */
struct grants {
    /* After grants_sort, in the order of path_compare. A path may appear more than once. */
    VEC(struct grant) list;
    /* The links and directories that the paths, as written, go through, and other bare ones. */
    step_list steps;
};

/* What a rule with this key grants; 0 if it is no grant. */
unsigned access_of_key(enum key key);

void grants_sort(struct grants *grants);
void grants_free(struct grants *grants);
#define AUTO_GRANTS __attribute__((cleanup(grants_free)))

/* The decision: what the grants allow on a real path. Nothing, unless one says so. */
unsigned grants_access(const struct grants *grants, const char *path);
/* The nearest grant at or above a real path that gives any of `access`, or NULL. */
const struct grant *grants_find(const struct grants *grants, const char *path, unsigned access);
