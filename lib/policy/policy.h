/*
 * A policy: the rules of its profiles, files and flags, in the order given.
 *
 * Loading checks the syntax of every rule and looks at no path but those of includes. What the
 * rules mean is for grants.h, guard.h, environment.h and the programs.
 */
#pragma once

#include <sys/types.h>

#include "base/strlist.h"
#include "policy/keys.h"

enum {
    POLICY_MAX_BYTES = 1 << 20,
    POLICY_MAX_RULES = 10000,
    POLICY_MAX_DEPTH = 16,
    POLICY_MAX_FILES = 256,
};

/* A profile or file. */
struct source {
    /* As messages show it: a file's path as given, or "profile NAME". */
    char *name;
    bool built_in;
    /* A pipe or the like, which the next program could not read again. */
    bool once_only;
    dev_t device;
    /* For a built-in profile, its place in the table. */
    ino_t inode;
    uint64_t text_hash;
    bool loading;
};

/* Found when first asked for; see places.h. */
struct places {
    char *directory;
    char *workspace;
    char *scratch;
    bool git_known;
    char *git_dir;
    char *git_common_dir;
};

struct argument {
    enum key key;
    char *value;
};

/* All zeroes is the empty policy. */
struct policy {
    VEC(struct rule) rules;
    VEC(struct source *) sources;
    /* The -p options and flags that made it. */
    VEC(struct argument) arguments;
    /* The variables that finding its files depended on. */
    struct strlist consulted;
    size_t bytes;
    size_t given_rules;
    unsigned depth;
    struct places places;
};

void policy_free(struct policy *policy);
#define AUTO_POLICY __attribute__((cleanup(policy_free)))

/* Adds the flag for `key`; KEY_INCLUDE is -p. */
MUST_CHECK int policy_add_flag(struct policy *policy, enum key key, const char *value,
                               struct error *error);
/* Adds the text of a policy file, which messages call `name`. */
MUST_CHECK int policy_add_text(struct policy *policy, const char *name, const char *text,
                               size_t length, struct error *error);

/*
 * Adds to `argv` the -p options and flags that give `program` (a FOR_ bit) the same policy. The
 * value of --env NAME=VALUE goes through this process's environment, not through `argv`.
 */
void policy_forward(const struct policy *policy, unsigned program, struct strlist *argv);
/* The value that policy_forward left for --env NAME, or NULL. */
const char *policy_forwarded_value(const char *name);

#define policy_each(rule, policy, wanted) \
    for (const struct rule *rule = NULL; ((rule) = policy_next(policy, wanted, rule)) != NULL;)
const struct rule *policy_next(const struct policy *policy, enum key key, const struct rule *after);
/* The rule that wins for a single value, or NULL. */
const struct rule *policy_last(const struct policy *policy, enum key key);
uint64_t policy_number(const struct policy *policy, enum key key, uint64_t otherwise);

/* Whether the policy needs egressctl. */
bool policy_has_egress(const struct policy *policy);
/* Whether IP sockets may open: behind egressctl, or behind nswrap with `loopback`. */
bool policy_has_own_network(const struct policy *policy);

bool rule_is_built_in(const struct rule *rule);
/* Puts "FILE:LINE: " or "--flag: " in front of the error. */
void rule_locate(const struct rule *rule, struct error *error);
#define fail_at(rule, error) (rule_locate(rule, error), failed())
