/* The paths that a policy opens up, by their real names. */
#pragma once

#include "policy/policy.h"
#include "policy/resolve.h"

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

/* Sees each grant as it is found, with an O_PATH descriptor that is closed afterwards. */
typedef int grant_visitor(void *context, const struct grant *grant, int fd, struct error *error);

/* All zeroes is no grants. */
struct grants {
    /* After grants_resolve, in the order of path_compare. A path may appear more than once. */
    VEC(struct grant) list;
    /* The links and directories that the paths, as written, go through. */
    step_list steps;
    grant_visitor *visitor;
    void *context;
    /* The caller allows reading everything, so the built-in rules that only do that are skipped. */
    bool all_readable;
};

void grants_free(struct grants *grants);
#define AUTO_GRANTS __attribute__((cleanup(grants_free)))

/* Adds an absolute path that no rule names. Call it before grants_resolve. */
MUST_CHECK int grants_add(struct grants *grants, const char *path, unsigned access,
                          struct error *error);
/* Adds what the toolchain's next program needs: itself, and the policy's files. */
MUST_CHECK int grants_add_chain(struct grants *grants, const struct policy *policy,
                                const char *program, struct error *error);
/*
 * Adds what Landlock must allow under nswrap: what is private there and, if the view is `exact`ly
 * this policy's, the bare directories that lead to its grants.
 */
MUST_CHECK int grants_add_view(struct grants *grants, const struct policy *policy, bool exact,
                               struct error *error);
/* Adds the policy's [files] rules, and a workspace or scratch directory that it names. */
MUST_CHECK int grants_resolve(struct grants *grants, struct policy *policy, struct error *error);

/* Says down the chain that the view holds this policy's grants and no others. */
void grants_announce(const struct policy *policy);
bool grants_are_announced(const struct policy *policy);

/* The decision: what the grants allow on a real path. Nothing, unless one says so. */
unsigned grants_access(const struct grants *grants, const char *path);
/* The nearest grant at or above a real path that gives any of `access`, or NULL. */
const struct grant *grants_find(const struct grants *grants, const char *path, unsigned access);
