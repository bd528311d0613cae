#include "policy/guard.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/chain.h"
#include "base/events.h"
#include "base/path.h"
#include "policy/expand.h"
#include "policy/git.h"
#include "policy/glob.h"
#include "policy/places.h"
#include "policy/tracked.h"

static void guard_free(struct guard *guard)
{
    free(guard->path);
    free(guard->repository);
    free(guard->match);
}

void guards_free(struct guards *guards)
{
    vec_each (pattern, &guards->patterns)
        free(pattern->glob);
    vec_each (guard, &guards->found)
        guard_free(guard);
    free(guards->patterns.items);
    free(guards->found.items);
    steps_free(&guards->steps);
    strlist_free(&guards->protected_matches);
    *guards = (struct guards){0};
}

static enum guard_kind kind_of(const struct rule *rule)
{
    if (rule->key == KEY_HIDE || rule->key == KEY_HIDE_UNTRACKED)
        return GUARD_HIDE;
    bool protects = rule->key == KEY_PROTECT || (rule->key == KEY_PROTECT_GIT && rule->number);
    return protects ? GUARD_PROTECT : GUARD_NONE;
}

static void protect_path(struct guards *guards, const char *path, bool files_only)
{
    AUTO_TEXT struct text glob = {0};
    glob_add_literal(&glob, path);
    char *tidy = strstr(path, "/..") ? glob_make_real(glob.data) : text_take(&glob);
    vec_push(&guards->patterns, (struct guard_pattern){tidy, GUARD_PROTECT, files_only});
}

static int protect_git(struct guards *guards, struct policy *policy, struct error *error)
{
    const struct places *places = &policy->places;
    AUTO_STRLIST struct strlist paths = {0};
    if (places_git(policy, error) < 0 ||
        git_sensitive_paths(places->workspace, places->git_common_dir, &paths, error) < 0)
        return -1;
    const size_t first = guards->patterns.count;
    vec_each (path, &paths)
        protect_path(guards, *path, false);
    AUTO_FREE char *dot_git = path_join(places->workspace, ".git");
    if (places->git_dir == NULL || !str_equal(places->git_dir, dot_git))
        protect_path(guards, dot_git, true);
    for (size_t i = first; i < guards->patterns.count; i++)
        guards->patterns.items[i].implied_by = policy_last(policy, KEY_PROTECT_GIT);
    return 0;
}

static int load_patterns(struct guards *guards, struct policy *policy, struct error *error)
{
    vec_each (rule, &policy->rules) {
        if (rule->key == KEY_PROTECT_GIT ||
            (kind_of(rule) == GUARD_NONE && rule->key != KEY_UNHIDE))
            continue;
        AUTO_TEXT struct text glob = {0};
        int found = expand_glob(policy, rule, &glob, error);
        if (found < 0)
            return -1;
        bool untracked = rule->key == KEY_HIDE_UNTRACKED;
        /* The built-in ones start with real names, and start-up should not pay to check. */
        if (found > 0)
            vec_push(&guards->patterns,
                     (struct guard_pattern){rule_is_built_in(rule) ? text_take(&glob)
                                                                   : glob_make_real(glob.data),
                                            kind_of(rule), untracked, untracked, rule});
    }
    if (policy_number(policy, KEY_PROTECT_GIT, false) && protect_git(guards, policy, error) < 0)
        return -1;

    AUTO_STRLIST struct strlist own = {0};
    events_unprotected(&own);
    vec_each (source, &policy->sources) {
        if ((*source)->built_in || (*source)->once_only)
            continue;
        char *path = path_absolute((*source)->name, error);
        if (path == NULL)
            return -1;
        strlist_adopt(&own, path);
    }
    vec_each (path, &own)
        protect_path(guards, *path, false);
    return 0;
}

/* A built-in exception does not lift the user's own rule. */
static bool is_unhidden(const struct guards *guards, const struct guard_pattern *hide,
                        const char *path)
{
    vec_each (pattern, &guards->patterns) {
        if (pattern->kind == GUARD_NONE &&
            (!rule_is_built_in(pattern->rule) || rule_is_built_in(hide->rule)) &&
            glob_relate(pattern->glob, path) >= GLOB_BELOW)
            return true;
    }
    return false;
}

static bool is_plain_directory(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int add_match(struct guards *guards, const struct guard_pattern *pattern, const char *match,
                     struct error *error)
{
    if (pattern->files_only && is_plain_directory(match))
        return 0;
    if (pattern->kind == GUARD_PROTECT)
        strlist_add(&guards->protected_matches, match);
    else if (is_unhidden(guards, pattern, match))
        return 0;

    struct resolved found;
    AUTO_CLOSE int fd = resolve_path(match, &found, &guards->steps, error);
    if (fd < 0) {
        bool dangles = error->code == ENOENT || error->code == ENOTDIR || error->code == ELOOP;
        return dangles ? 0 : fail_prefix(error, "cannot guard");
    }
    if (pattern->untracked_only && S_ISDIR(found.type))
        free(found.path);
    else
        vec_push(&guards->found, (struct guard){found.path, found.type, pattern->kind, false,
                                                pattern->untracked_only, .pattern = pattern,
                                                .match = str_copy(match)});
    return 0;
}

static int find_matches(struct guards *guards, const struct guard_pattern *pattern,
                        struct listings *listings, struct error *error)
{
    AUTO_STRLIST struct strlist matches = {0};
    if (glob_find(pattern->glob, listings, &matches, error) < 0)
        return -1;
    if (matches.count == 0 && pattern->rule != NULL && !pattern->rule->optional)
        return fail(error, "nothing matches %s; a '-' before the path makes it optional",
                    pattern->rule->value);
    vec_each (match, &matches) {
        if (add_match(guards, pattern, *match, error) < 0)
            return -1;
    }
    return 0;
}

/* Adds the links among the leading directories of protecting globs, which redirect them. */
static void find_leading_links(const struct guards *guards, struct strlist *links)
{
    AUTO_FREE char *last = NULL;
    vec_each (pattern, &guards->patterns) {
        AUTO_FREE char *directory =
            pattern->kind == GUARD_PROTECT ? glob_directory(pattern->glob) : NULL;
        if (directory == NULL || (last != NULL && str_equal(last, directory)))
            continue;
        free(last);
        last = str_copy(directory);
        __attribute__((cleanup(steps_free))) step_list steps = {0};
        struct resolved found;
        struct error ignored;
        AUTO_CLOSE int fd = resolve_path(directory, &found, &steps, &ignored);
        free(found.path);
        if (steps.count > 0 && steps.items[0].target != NULL)
            strlist_add(links, steps.items[0].path);
    }
}

static int by_path(const void *a, const void *b)
{
    return path_compare(((const struct guard *)a)->path, ((const struct guard *)b)->path);
}

static int by_path_and_strength(const void *a, const void *b)
{
    int order = by_path(a, b);
    return order ? order
                 : (int)((const struct guard *)b)->kind - (int)((const struct guard *)a)->kind;
}

/* Sorts the guards, and drops those that are void or that another covers. */
static void tidy(struct guards *guards)
{
    if (guards->found.count == 0)
        return;
    struct guard *all = guards->found.items;
    qsort(all, guards->found.count, sizeof(*all), by_path_and_strength);
    size_t kept = 0;
    for (size_t i = 0; i < guards->found.count; i++) {
        const char *rest = kept ? path_below(all[i].path, all[kept - 1].path) : NULL;
        if ((all[i].untracked_only && all[i].tracked) ||
            (rest != NULL && (*rest == '\0' || all[kept - 1].kind >= all[i].kind)))
            guard_free(&all[i]);
        else
            all[kept++] = all[i];
    }
    guards->found.count = kept;
}

static int check_exceptions(const struct guards *guards, struct error *error)
{
    vec_each (pattern, &guards->patterns) {
        if (pattern->kind != GUARD_NONE || rule_is_built_in(pattern->rule))
            continue;
        vec_each (guard, &guards->found) {
            if (guard->kind == GUARD_HIDE && S_ISDIR(guard->type) && !strstr(pattern->glob, "**") &&
                glob_relate(pattern->glob, guard->path) == GLOB_ABOVE) {
                error_set(error, "cannot unhide part of the hidden directory %s; hide %s/* instead",
                          guard->path, guard->path);
                return fail_at(pattern->rule, error);
            }
        }
    }
    return 0;
}

int guards_resolve(struct guards *guards, struct policy *policy, struct error *error)
{
    if (load_patterns(guards, policy, error) < 0)
        return -1;
    AUTO_LISTINGS struct listings listings = {.on_disk = true};
    vec_each (pattern, &guards->patterns) {
        if (pattern->kind != GUARD_NONE && find_matches(guards, pattern, &listings, error) < 0)
            return pattern->rule ? fail_at(pattern->rule, error) : -1;
    }
    if (tracked_mark(guards, policy, error) < 0)
        return -1;
    AUTO_STRLIST struct strlist links = {0};
    find_leading_links(guards, &links);
    vec_each (link, &links) {
        strlist_add(&guards->protected_matches, *link);
        vec_push(&guards->steps, (struct step){str_copy(*link)});
    }
    strlist_sort(&guards->protected_matches);
    tidy(guards);
    return check_exceptions(guards, error);
}

static enum glob_relation relate(const struct guard_pattern *pattern, const char *path,
                                 bool is_directory)
{
    const enum glob_relation relation = glob_relate(pattern->glob, path);
    return pattern->files_only && (is_directory || relation == GLOB_BELOW) ? GLOB_UNRELATED
                                                                           : relation;
}

enum guard_kind guards_judge(const struct guards *guards, const char *path, bool is_directory)
{
    enum guard_kind verdict = GUARD_NONE;
    vec_each (guard, &guards->found) {
        if (path_below(path, guard->path))
            verdict = MAX(verdict, guard->kind);
        else if (path_below(guard->path, path))
            verdict = MAX(verdict, GUARD_ABOVE);
    }
    vec_each (pattern, &guards->patterns) {
        if (pattern->kind <= verdict || pattern->untracked_only)
            continue;
        const enum glob_relation relation = relate(pattern, path, is_directory);
        if (relation == GLOB_ABOVE)
            verdict = MAX(verdict, GUARD_ABOVE);
        else if (relation != GLOB_UNRELATED &&
                 (pattern->kind == GUARD_PROTECT || !is_unhidden(guards, pattern, path)))
            verdict = pattern->kind;
    }
    return verdict;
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

const struct guard_pattern *guards_protector(const struct guards *guards, const char *path,
                                             bool is_directory)
{
    const struct guard *cover = guards_cover(guards, path, GUARD_PROTECT);
    if (cover != NULL)
        return cover->pattern;
    vec_each (pattern, &guards->patterns) {
        if (pattern->kind == GUARD_PROTECT && relate(pattern, path, is_directory) >= GLOB_BELOW)
            return pattern;
    }
    return NULL;
}

int guards_find_new(const struct guards *guards, struct strlist *paths, struct error *error)
{
    AUTO_LISTINGS struct listings listings = {0};
    AUTO_STRLIST struct strlist links = {0};
    find_leading_links(guards, &links);
    vec_each (link, &links) {
        if (!strlist_search(&guards->protected_matches, *link))
            strlist_add(paths, *link);
    }
    int result = 0;
    vec_each (pattern, &guards->patterns) {
        AUTO_STRLIST struct strlist matches = {0};
        if (pattern->kind == GUARD_PROTECT &&
            glob_find(pattern->glob, &listings, &matches, error) < 0)
            result = -1;
        vec_each (match, &matches) {
            if (!strlist_search(&guards->protected_matches, *match) &&
                !(pattern->files_only && is_plain_directory(*match)))
                strlist_add(paths, *match);
        }
    }
    strlist_sort(paths);
    return result;
}

/* Names a file's guards, so that nswrap with one policy does not vouch for another. */
static char *guard_word(const struct source *source)
{
    return str_format("guards-%" PRIx64, source ? source->text_hash : 0);
}

void guards_announce(const struct policy *policy)
{
    const struct source *last = NULL;
    vec_each (rule, &policy->rules) {
        if (kind_of(rule) == GUARD_NONE || rule->source == last)
            continue;
        last = rule->source;
        AUTO_FREE char *word = guard_word(last);
        if (!chain_has(word))
            chain_announce(word);
    }
}

const struct rule *guards_first_unenforced(const struct policy *policy)
{
    const struct source *enforced = NULL;
    vec_each (rule, &policy->rules) {
        if (kind_of(rule) == GUARD_NONE || (enforced != NULL && rule->source == enforced))
            continue;
        AUTO_FREE char *word = guard_word(rule->source);
        if (!chain_has(word))
            return rule;
        enforced = rule->source;
    }
    return NULL;
}
