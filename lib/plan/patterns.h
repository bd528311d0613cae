/*
 * What a plan hides and protects. lib/guard finds the paths that these match, as often as need be.
 */
#pragma once

#include "base/strlist.h"
#include "plan/rule.h"

/* In rising order of strength. */
enum guard_kind {
    GUARD_NONE,
    /* An ancestor of something that is guarded, or would be if it existed. */
    GUARD_ABOVE,
    GUARD_PROTECT,
    GUARD_HIDE,
};

/* What a protected path is, which decides the changes that admit.h lets through. */
enum guard_role {
    ROLE_FILE,
    ROLE_HOOK,
    /* A configuration file of git's. */
    ROLE_SETTINGS,
    /* A file that tells git where a repository, or a part of one, is. */
    ROLE_POINTER,
    /* What a stopped rebase or cherry-pick has yet to do. */
    ROLE_STEPS,
    /* A policy or event file. */
    ROLE_OWN,
};

struct guard_pattern {
    /* Absolute, with real names up to the first wildcard. */
    char *glob;
    /* GUARD_NONE for an exception. */
    enum guard_kind kind;
    bool files_only;
    bool untracked_only;
    /* NULL for what the toolchain protects by itself. */
    const struct rule *rule;
    /* The protect-git that asked for it, or NULL. */
    const struct rule *implied_by;
    enum guard_role role;
    /* For an exception: the kind that it lifts. */
    enum guard_kind lifts;
    /* The part of the glob after its "**", if that is searched by a survey. */
    const char *surveyed;
    /* It belongs to a repository or a link that the command may move or remove. */
    bool movable;
};

struct guard_rules {
    VEC(struct guard_pattern) patterns;
    /* The real roots of the trees that are surveyed. */
    struct strlist trees;
    /* The protect-git that is in force, or NULL. */
    const struct rule *protects_git;
};

/* Hides or protects one absolute path for the toolchain's own sake. It need not exist. */
void guard_rules_add(struct guard_rules *rules, enum guard_kind kind, const char *path);
void guard_rules_free(struct guard_rules *rules);
