/* hide, unhide and protect: the paths that a policy keeps from the command despite its grants. */
#pragma once

#include "policy/policy.h"
#include "policy/resolve.h"

/* In rising order of strength. */
enum guard_kind {
    GUARD_NONE,
    /* An ancestor of something that is guarded, or would be if it existed. */
    GUARD_ABOVE,
    GUARD_PROTECT,
    GUARD_HIDE,
};

struct guard_pattern {
    /* Absolute, with real names up to the first wildcard. */
    char *glob;
    /* GUARD_NONE for unhide. */
    enum guard_kind kind;
    bool files_only;
    bool untracked_only;
    /* NULL for what the toolchain protects by itself. */
    const struct rule *rule;
    /* The protect-git that asked for it, or NULL. */
    const struct rule *implied_by;
};

/* Something guarded that exists. */
struct guard {
    char *path;
    mode_t type;
    enum guard_kind kind;
    /* It is hidden, and git tracks it or something in it. */
    bool tracked;
    /* It is hidden only because git does not track it. */
    bool untracked_only;
    /* If it is hidden in a work tree: the common git directory, and where git's name for it starts.
     */
    char *repository;
    size_t name_start;
    /* The pattern that found it, and the path that matched, which may lead here by a link. */
    const struct guard_pattern *pattern;
    char *match;
};

/* All zeroes is no guards. */
struct guards {
    VEC(struct guard_pattern) patterns;
    /* By real path, in the order of path_compare; none lies below a hidden one. */
    VEC(struct guard) found;
    /* The links through which patterns reach them. */
    step_list steps;
    /* Every path that a protecting pattern matched, as it matched it, sorted. */
    struct strlist protected_matches;
};

void guards_free(struct guards *guards);
#define AUTO_GUARDS __attribute__((cleanup(guards_free)))

/*
 * Reads the policy's guards, adds its own files and the chain's event files, and finds what they
 * match now. A rule without "-" that matches nothing is an error.
 */
MUST_CHECK int guards_resolve(struct guards *guards, struct policy *policy, struct error *error);

/*
 * The decision, for an absolute path without links that need not exist. What is below a guarded
 * path is guarded alike. hide-untracked hides only what guards_resolve found. Pure.
 */
enum guard_kind guards_judge(const struct guards *guards, const char *path, bool is_directory);

/* Behind that decision: the guard of this kind that lies at or above the path, or NULL. */
const struct guard *guards_cover(const struct guards *guards, const char *path,
                                 enum guard_kind kind);
/* The same for the pattern that protects it, whether or not it exists. */
const struct guard_pattern *guards_protector(const struct guards *guards, const char *path,
                                             bool is_directory);

/* Adds the protected paths that exist now and did not at guards_resolve, as far as it can see. */
MUST_CHECK int guards_find_new(const struct guards *guards, struct strlist *paths,
                               struct error *error);

/* Says down the chain that this policy's guards are enforced. */
void guards_announce(const struct policy *policy);
/* The first guard in the policy that nothing has announced, or NULL. */
const struct rule *guards_first_unenforced(const struct policy *policy);
