/*
 * hide and protect: the paths that a policy keeps from the command despite its grants.
 *
 * guard.c takes a plan's patterns, git_guard.c adds those of each repository, find.c finds what
 * they match, and judge.c decides on one path.
 */
#pragma once

#include "base/resolve.h"
#include "guard/survey.h"
#include "plan/plan.h"

/* Something guarded that exists. */
struct guard {
    char *path;
    mode_t type;
    enum guard_kind kind;
    /* It is hidden, and git tracks it or something in it. */
    bool tracked;
    /* It is hidden only because git does not track it. */
    bool untracked_only;
    /* If it is hidden in a work tree: the common git directory, and where git's name starts. */
    char *repository;
    size_t name_start;
    /* The index of the pattern that found it, and the path that matched, which may be a link. */
    size_t pattern;
    char *match;
    /* As guards_is_movable. */
    bool movable;
    /* For a hidden file: the part of it that is no secret, or NULL to show nothing. */
    char *shown;
};

struct repository {
    /* Real paths. The work tree is NULL if there is none. */
    char *git_dir;
    char *common_dir;
    char *work_tree;
};

/* All zeroes is no guards. */
struct guards {
    /* Those of the policy, then those that the last search derived from what it found. */
    VEC(struct guard_pattern) patterns;
    size_t policy_patterns;
    /* By real path, in the order of path_compare; none lies below a hidden one. */
    VEC(struct guard) found;
    /* The directories inside protected ones that an exception leaves writable. */
    struct strlist holes;
    /* The links through which patterns reach what they guard. */
    step_list steps;
    /* Those of the links that redirect a leading directory of a protecting pattern. */
    struct strlist redirections;

    /* The protect-git that is in force, or NULL. */
    const struct rule *protects_git;
    VEC(struct repository) repositories;
    /* Git directories that a survey might miss, and those that did not exist when first met. */
    struct strlist noticed;
    struct strlist made;
    /* The values in the user's own git settings that name files relative to a repository. */
    struct strlist user_hooks;
    struct strlist user_programs;

    /*
     * After the first search, an untracked file is marked as such only once it is in `doubted`: it
     * may be part of a checkout that has yet to write the index. `cleared` has those found tracked.
     */
    struct strlist doubted;
    struct strlist cleared;
    /* What the command has made under the name of a secret, and may go on reading. */
    struct strlist own_secrets;

    /* How long the last search took. */
    uint64_t search_ms;
    VEC(struct survey_tree) trees;
    struct strlist survey_names;
    /* Borrowed from the plan. Each may be NULL. */
    const char *workspace;
    const char *project;
    const char *own_git_dir;
    const char *own_common_dir;
};

void guards_free(struct guards *guards);
#define AUTO_GUARDS __attribute__((cleanup(guards_free)))

/*
 * Takes the plan's patterns, adds its policy files and the chain's event files, and finds what they
 * match now. A rule without "-" that matches nothing is an error.
 */
MUST_CHECK int guards_open(struct guards *guards, const struct plan *plan, struct error *error);
/*
 * Finds again what they match. `recent` is for survey_run. After an error, the guards hold what
 * could be found.
 */
MUST_CHECK int guards_find(struct guards *guards, time_t recent, struct error *error);
/* Guards a git directory, which need not exist yet, and adds what it has to `found`. */
MUST_CHECK int guards_add_repository(struct guards *guards, const char *git_dir,
                                     struct error *error);

/*
 * The decision, for an absolute path without links that need not exist. What is below a guarded
 * path is guarded alike. hide-untracked hides only what was found. These are all pure.
 */
enum guard_kind guards_judge(const struct guards *guards, const char *path, bool is_directory);
/* Behind that decision: the guard of this kind that lies at or above the path, or NULL. */
const struct guard *guards_cover(const struct guards *guards, const char *path,
                                 enum guard_kind kind);
/* The strictest pattern that protects the path, whether or not that exists; or NULL. */
const struct guard_pattern *guards_protector(const struct guards *guards, const char *path,
                                             bool is_directory);
/* That pattern's role. ROLE_FILE if there is none. */
enum guard_role guards_role(const struct guards *guards, const char *path);
/* The length of the longest leading part of the path that the pattern protects, or 0. */
size_t guards_match(const struct guards *guards, const struct guard_pattern *pattern,
                    const char *path, bool is_directory);
/* Whether a hiding pattern names the path, and no exception does. */
bool guards_would_hide(const struct guards *guards, const struct guard_pattern *pattern,
                       const char *path);
/* The same for any pattern, also one that hides only what is untracked. */
bool guards_name_secret(const struct guards *guards, const char *path);
/* Whether a link at the path would change which file a protecting pattern means. */
bool guards_lead_through(const struct guards *guards, const char *path);
/*
 * Whether the command may remove what the pattern protects at the path, or move the directories
 * above it. That plants nothing, and nested projects and repositories come and go.
 */
bool guards_is_movable(const struct guards *guards, const struct guard_pattern *pattern,
                       const char *path);
/* Whether repositories at the path are guarded. */
bool guards_reach(const struct guards *guards, const char *path);
const struct repository *guards_repository(const struct guards *guards, const char *git_dir);
/* Whether the path is in a git directory that did not exist when it was first met. */
bool guards_is_in_made(const struct guards *guards, const char *path);
