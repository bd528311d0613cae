#include <string.h>
#include <sys/param.h>

#include "base/glob.h"
#include "base/path.h"
#include "guard/guard.h"

static bool is_users(const struct guard_pattern *pattern)
{
    return pattern->rule != NULL && !rule_is_built_in(pattern->rule);
}

/* Most globs end in a plain name, and most paths do not have it anywhere. */
static bool cannot_match(const struct guard_pattern *pattern, const char *path)
{
    const char *name = path_base(pattern->glob);
    return strstr(path, name) == NULL && strpbrk(name, "*?[\\") == NULL && !str_equal(name, ".");
}

static size_t longest_match(const struct guard_pattern *pattern, const char *path)
{
    if (cannot_match(pattern, path) || glob_relate(pattern->glob, path) < GLOB_BELOW)
        return 0;
    AUTO_FREE char *ancestor = str_copy(path);
    while (glob_relate(pattern->glob, ancestor) != GLOB_MATCH && path_up(ancestor))
        continue;
    return strlen(ancestor);
}

bool guards_would_hide(const struct guards *guards, const struct guard_pattern *pattern,
                       const char *path)
{
    if (pattern->kind != GUARD_HIDE || cannot_match(pattern, path) ||
        glob_relate(pattern->glob, path) < (pattern->files_only ? GLOB_MATCH : GLOB_BELOW))
        return false;
    /* A built-in exception does not lift the user's own rule. */
    vec_each (exception, &guards->patterns) {
        if (exception->lifts == GUARD_HIDE && (is_users(exception) || !is_users(pattern)) &&
            glob_relate(exception->glob, path) >= GLOB_BELOW)
            return false;
    }
    return true;
}

bool guards_name_secret(const struct guards *guards, const char *path)
{
    vec_each (pattern, &guards->patterns) {
        if (guards_would_hide(guards, pattern, path))
            return true;
    }
    return false;
}

/* The user's exception lifts all that is below it. A built-in one only opens a hole in a match. */
static bool is_unprotected(const struct guards *guards, const struct guard_pattern *pattern,
                           const char *path, size_t matched)
{
    vec_each (exception, &guards->patterns) {
        if (exception->lifts != GUARD_PROTECT || (is_users(pattern) && !is_users(exception)))
            continue;
        if (longest_match(exception, path) >= (is_users(exception) ? 1 : matched))
            return true;
    }
    return false;
}

size_t guards_match(const struct guards *guards, const struct guard_pattern *pattern,
                    const char *path, bool is_directory)
{
    const size_t length = pattern->kind == GUARD_PROTECT ? longest_match(pattern, path) : 0;
    if (length == 0 || (pattern->files_only && (is_directory || path[length] != '\0')))
        return 0;
    /* Packages bring their authors' editor settings along, and nobody opens those. */
    if (pattern->surveyed != NULL && pattern->rule != NULL) {
        AUTO_FREE char *root = glob_directory(pattern->glob);
        const char *below = path_below(path, root);
        if (below != NULL && survey_is_dependency(below, length - (size_t)(below - path)))
            return 0;
    }
    return pattern->role != ROLE_OWN && is_unprotected(guards, pattern, path, length) ? 0 : length;
}

/* Of several patterns, the one that lets least through decides; but git's know their own files. */
static int strictness(const struct guard_pattern *pattern)
{
    if (pattern->role == ROLE_OWN || is_users(pattern))
        return ROLE_OWN + 1 + (pattern->role == ROLE_OWN);
    return (int)pattern->role;
}

const struct guard_pattern *guards_protector(const struct guards *guards, const char *path,
                                             bool is_directory)
{
    const struct guard_pattern *strictest = NULL;
    vec_each (pattern, &guards->patterns) {
        if (guards_match(guards, pattern, path, is_directory) == 0)
            continue;
        if (strictest == NULL || strictness(pattern) > strictness(strictest) ||
            (strictness(pattern) == strictness(strictest) &&
             !guards_is_movable(guards, pattern, path)))
            strictest = pattern;
    }
    return strictest;
}

enum guard_role guards_role(const struct guards *guards, const char *path)
{
    const struct guard_pattern *pattern = guards_protector(guards, path, false);
    return pattern ? pattern->role : ROLE_FILE;
}

const struct guard *guards_cover(const struct guards *guards, const char *path,
                                 enum guard_kind kind)
{
    vec_each (guard, &guards->found) {
        if (guard->kind == kind && path_below(path, guard->path))
            return guard;
    }
    return NULL;
}

enum guard_kind guards_judge(const struct guards *guards, const char *path, bool is_directory)
{
    bool is_above = false;
    vec_each (guard, &guards->found) {
        if (guard->kind == GUARD_HIDE && path_below(path, guard->path))
            return GUARD_HIDE;
        is_above = is_above || path_below(guard->path, path) != NULL;
    }
    vec_each (pattern, &guards->patterns) {
        if (!pattern->untracked_only && guards_would_hide(guards, pattern, path))
            return GUARD_HIDE;
    }
    if (guards_protector(guards, path, is_directory) != NULL)
        return GUARD_PROTECT;
    vec_each (pattern, &guards->patterns) {
        is_above = is_above || (pattern->kind != GUARD_NONE && !pattern->untracked_only &&
                                !(pattern->files_only && is_directory) &&
                                glob_relate(pattern->glob, path) == GLOB_ABOVE);
    }
    return is_above ? GUARD_ABOVE : GUARD_NONE;
}

bool guards_lead_through(const struct guards *guards, const char *path)
{
    vec_each (step, &guards->steps) {
        if (path_below(step->path, path))
            return true;
    }
    const char *name = path_base(path);
    vec_each (pattern, &guards->patterns) {
        if (pattern->kind != GUARD_PROTECT ||
            (strstr(pattern->glob, name) == NULL &&
             (pattern->surveyed != NULL || strpbrk(pattern->glob, "*?[\\") == NULL)))
            continue;
        if (glob_spells_out(pattern->glob, path))
            return true;
    }
    return false;
}

bool guards_is_movable(const struct guards *guards, const struct guard_pattern *pattern,
                       const char *path)
{
    if (pattern->role == ROLE_STEPS || guards_is_in_made(guards, path))
        return true;
    if (pattern->surveyed == NULL) {
        const bool is_own_worktree = guards->own_git_dir != NULL &&
                                     !str_equal(guards->own_git_dir, guards->own_common_dir) &&
                                     path_below(path, guards->own_git_dir) != NULL;
        return pattern->movable && !is_own_worktree;
    }
    const char *const tops[] = {guards->workspace, guards->project};
    for (size_t i = 0; i < COUNT_OF(tops); i++) {
        const char *below = tops[i] ? path_below(path, tops[i]) : NULL;
        if (below != NULL && glob_relate(pattern->surveyed, below) >= GLOB_BELOW)
            return false;
    }
    return true;
}

bool guards_reach(const struct guards *guards, const char *path)
{
    if (guards->protects_git == NULL)
        return false;
    vec_each (tree, &guards->trees) {
        if (path_below(path, tree->root))
            return true;
    }
    return guards->own_common_dir != NULL && path_below(path, guards->own_common_dir) != NULL;
}

const struct repository *guards_repository(const struct guards *guards, const char *git_dir)
{
    vec_each (repository, &guards->repositories) {
        if (str_equal(repository->git_dir, git_dir))
            return repository;
    }
    return NULL;
}

bool guards_is_in_made(const struct guards *guards, const char *path)
{
    vec_each (git_dir, &guards->made) {
        if (path_below(path, *git_dir))
            return true;
    }
    return false;
}
