/*
 * What a run is to do, as flat records that each know their origin.
 *
 * lib/policy fills in the rules, and lib/workspace resolves what they mean here and now. Every
 * mechanism, and whatever explains one, reads only this.
 */
#pragma once

#include "base/effort.h"
#include "plan/mounts.h"
#include "plan/patterns.h"

enum tier {
    TIER_PROCESS,
    TIER_VM,
    TIER_WASI,
};

/* Real paths. Each is NULL if the plan has no use for it. */
struct places {
    char *directory;
    char *workspace;
    /* The top of the work tree that the workspace is in, or else the workspace. */
    char *project;
    char *scratch;
    char *git_dir;
    char *git_common_dir;
    /* Where the command has a home of its own. */
    char *home;
    /* No path: the name of the image that is the root of a process. */
    char *image;
};

/* All zeroes is the empty plan. */
struct plan {
    /* Those of its profiles, files and flags, in the order given. */
    VEC(struct rule) rules;
    VEC(struct source *) sources;
    /* How many of the rules are not built in. */
    size_t given_rules;
    /* The FOR_ bits of the programs that have done their share. */
    unsigned done;

    struct best_effort effort;
    /* These two are borrowed from the command line. The command ends in NULL. */
    const char *events;
    char **command;

    bool is_resolved;
    enum tier tier;
    struct places places;
    /* The workspace, if the command works on a copy of it; else NULL. */
    const char *copied;
    struct grants grants;
    mount_list mounts;
    /* The paths of the mounts that no grant stands for. */
    struct strlist mount_paths;
    /* The lines that /etc/passwd and /etc/group lack for this user, or NULL. */
    char *account;
    char *group;
    struct guard_rules guards;
    /* NAME=VALUE, for the command. */
    struct strlist variables;
    /* The caller's descriptors, beyond the first three, that the command expects. */
    VEC(int) descriptors;
    /* Absolute globs of what comes back from a copy also after a failure. */
    struct strlist keeps;
};

void plan_free(struct plan *plan);
#define AUTO_PLAN __attribute__((cleanup(plan_free)))

#define plan_each(each, plan, wanted) \
    for (const struct rule *each = NULL; ((each) = plan_next(plan, wanted, each)) != NULL;)
const struct rule *plan_next(const struct plan *plan, enum key key, const struct rule *after);
/* The rule that wins for a single value, or NULL. */
const struct rule *plan_last(const struct plan *plan, enum key key);
uint64_t plan_number(const struct plan *plan, enum key key, uint64_t otherwise);
/* That rule's `path`, or NULL. */
const char *plan_path(const struct plan *plan, enum key key);
/* Whether it asks for a home of the command's own. */
bool plan_has_own_home(const struct plan *plan);
/* Whether the command needs a gate to the network. */
bool plan_has_egress(const struct plan *plan);

/* The rules that were given on a command line: -p, and the flags of keys. */
#define plan_each_flag(each, plan) \
    for (const struct rule *each = NULL; ((each) = plan_next_flag(plan, each)) != NULL;)
const struct rule *plan_next_flag(const struct plan *plan, const struct rule *after);
