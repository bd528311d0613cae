#include "guard/find.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/glob.h"
#include "base/path.h"
#include "guard/git_guard.h"
#include "guard/tracked.h"
#include "settings/packages.h"

enum {
    LARGEST_SHOWN = 1 << 20,
    DEEPEST_LINK = 16,
};

struct search {
    struct guards *guards;
    struct listings listings;
    bool strict;
    struct error *error;
};

static void guard_free(struct guard *guard)
{
    free(guard->path);
    free(guard->repository);
    free(guard->match);
    free(guard->shown);
}

void guards_forget(struct guards *guards)
{
    while (guards->patterns.count > guards->policy_patterns)
        free(guards->patterns.items[--guards->patterns.count].glob);
    vec_each (guard, &guards->found)
        guard_free(guard);
    guards->found.count = 0;
    git_guard_forget(guards);
    steps_free(&guards->steps);
    strlist_free(&guards->holes);
    strlist_free(&guards->cleared);
    strlist_free(&guards->redirections);
}

void guards_derive(struct guards *guards, const char *path, struct guard_pattern like)
{
    AUTO_TEXT struct text glob = {0};
    glob_add_literal(&glob, path);
    AUTO_FREE char *real = glob_make_real(glob.data);
    vec_each (pattern, &guards->patterns) {
        if (pattern->kind == GUARD_PROTECT && pattern->role == like.role &&
            pattern->movable <= like.movable && str_equal(pattern->glob, real))
            return;
    }
    vec_push(&guards->patterns,
             (struct guard_pattern){str_copy(real), GUARD_PROTECT, like.files_only, false,
                                    like.rule, like.implied_by, like.role,
                                    .movable = like.movable});
}

static void push(struct guards *guards, size_t index, const char *match, struct resolved found)
{
    const struct guard_pattern *pattern = &guards->patterns.items[index];
    vec_push(&guards->found,
             (struct guard){found.path, found.type, pattern->kind, false, pattern->untracked_only,
                            .pattern = index, .match = str_copy(match),
                            .movable = pattern->kind == GUARD_PROTECT &&
                                       guards_is_movable(guards, pattern, match)});
}

/* What a protected link leads to is protected alike, also if it is not there yet. */
static void follow_link(struct guards *guards, size_t index, const char *link)
{
    char target[PATH_MAX] = "";
    struct guard_pattern like = guards->patterns.items[index];
    if (like.role == ROLE_POINTER || readlink(link, target, sizeof(target) - 1) <= 0)
        return;
    like.movable = guards_is_movable(guards, &like, link);
    AUTO_FREE char *directory = path_parent(link);
    AUTO_FREE char *path = path_join(directory, target);
    AUTO_FREE char *real = realpath(path, NULL);
    /* One that leads back up to its own project would freeze all of that. */
    if (real != NULL && (path_below(link, real) ||
                         (guards->workspace != NULL && path_below(guards->workspace, real))))
        return;
    guards_derive(guards, path, like);
    struct resolved found;
    struct error dangles;
    if (!like.movable) {
        AUTO_CLOSE int fd = resolve_path(path, &found, &guards->steps, &dangles);
        free(found.path);
    }
}

static void follow_links_in(struct guards *guards, size_t index, const char *directory, int depth)
{
    struct error unreadable;
    AUTO_STRLIST struct strlist links = {0};
    AUTO_STRLIST struct strlist directories = {0};
    if (depth > DEEPEST_LINK || listing_links(directory, &links, &directories, &unreadable) < 0)
        return;
    vec_each (link, &links)
        follow_link(guards, index, *link);
    vec_each (below, &directories) {
        const char *name = path_base(*below);
        if (!survey_is_dependency(name, strlen(name)) &&
            guards_match(guards, &guards->patterns.items[index], *below, true) > 0)
            follow_links_in(guards, index, *below, depth + 1);
    }
}

static int add_protected(const struct search *search, size_t index, const char *match, mode_t type)
{
    struct guards *guards = search->guards;
    const struct guard_pattern pattern = guards->patterns.items[index];
    if (guards_match(guards, &pattern, match, S_ISDIR(type)) == 0)
        return 0;
    struct resolved parent;
    AUTO_FREE char *directory = path_parent(match);
    step_list *steps = guards_is_movable(guards, &pattern, match) ? NULL : &guards->steps;
    AUTO_CLOSE int fd = resolve_path(directory, &parent, steps, search->error);
    AUTO_FREE char *real_directory = parent.path;
    if (fd < 0)
        return search->error->code == ENOENT ? 0 : fail_prefix(search->error, "cannot guard");
    AUTO_FREE char *path = path_join(real_directory, path_base(match));
    push(guards, index, match, (struct resolved){str_copy(path), type});
    if (!str_equal(path, match))
        guards_derive(guards, path, pattern);
    if (S_ISLNK(type))
        follow_link(guards, index, path);
    else if (S_ISDIR(type) && (pattern.rule == NULL || rule_is_built_in(pattern.rule)))
        follow_links_in(guards, index, path, 0);
    return 0;
}

static int add_hidden(const struct search *search, size_t index, const char *match, mode_t type)
{
    struct guards *guards = search->guards;
    const struct guard_pattern *pattern = &guards->patterns.items[index];
    /* A link that the command has made says nothing about its target. */
    if (!guards_would_hide(guards, pattern, match) ||
        (S_ISLNK(type) && strlist_has(&guards->own_secrets, match)))
        return 0;
    struct resolved found;
    struct error *error = search->error;
    AUTO_CLOSE int fd = resolve_path(match, &found, &guards->steps, error);
    if (fd < 0) {
        bool dangles = error->code == ENOENT || error->code == ENOTDIR || error->code == ELOOP;
        return dangles ? 0 : fail_prefix(error, "cannot guard");
    }
    /* Without its settings, npm would turn to the public registry in silence. */
    AUTO_TEXT struct text npmrc = {0};
    AUTO_TEXT struct text shown = {0};
    struct error unreadable;
    const bool is_npmrc = pattern->surveyed && str_equal(pattern->surveyed, ".npmrc") &&
                          file_read(AT_FDCWD, found.path, LARGEST_SHOWN, &npmrc, &unreadable) == 0;
    if ((pattern->untracked_only && S_ISDIR(found.type)) ||
        (is_npmrc && !npm_settings_show(npmrc.data, &shown))) {
        free(found.path);
        return 0;
    }
    push(guards, index, match, found);
    if (is_npmrc)
        guards->found.items[guards->found.count - 1].shown = text_take(&shown);
    return 0;
}

static int list_surveyed(struct search *search, const struct guard_pattern *pattern,
                         struct strlist *paths)
{
    const size_t length = strcspn(pattern->surveyed, "/");
    AUTO_FREE char *name = str_copy_n(pattern->surveyed, length);
    vec_each (tree, &search->guards->trees) {
        vec_each (match, &tree->matches) {
            if (fnmatch(name, path_base(*match), 0) != 0)
                continue;
            AUTO_TEXT struct text glob = {0};
            glob_add_literal(&glob, *match);
            text_add(&glob, pattern->surveyed + length);
            if (glob_find(glob.data, &search->listings, paths, search->error) < 0)
                return -1;
        }
    }
    return 0;
}

static int list_matches(struct search *search, const struct guard_pattern *pattern,
                        struct strlist *paths)
{
    if (pattern->surveyed != NULL)
        return list_surveyed(search, pattern, paths);
    /* A last "**" finds one level, which is enough only where a directory stands for its files. */
    const bool goes_on = pattern->files_only && (fnmatch("*/\\*\\*", pattern->glob, 0) == 0 ||
                                                 fnmatch("*/\\*\\*/", pattern->glob, 0) == 0);
    AUTO_FREE char *glob = str_format("%s%s", pattern->glob, goes_on ? "/*" : "");
    return glob_find(glob, &search->listings, paths, search->error);
}

/* A built-in rule for the working directory adds nothing where a survey has been. */
static bool is_superseded(const struct guards *guards, const struct guard_pattern *pattern)
{
    if (!pattern->untracked_only || !rule_is_built_in(pattern->rule) || guards->trees.count == 0)
        return false;
    AUTO_FREE char *directory = glob_directory(pattern->glob);
    return !pattern->surveyed && guards->workspace && str_equal(directory, guards->workspace);
}

static int refuse_directory(const struct rule *rule, struct error *error)
{
    AUTO_FREE char *files = path_join(rule->value, "**");
    return fail(error, "%s is a directory; write %s to hide its untracked files", rule->value,
                files);
}

static int find_matches(struct search *search, size_t index)
{
    const struct guard_pattern pattern = search->guards->patterns.items[index];
    AUTO_STRLIST struct strlist matches = {0};
    if (pattern.kind == GUARD_NONE || is_superseded(search->guards, &pattern))
        return 0;
    if (list_matches(search, &pattern, &matches) < 0)
        return -1;
    const bool must_match = search->strict && index < search->guards->policy_patterns &&
                            pattern.rule != NULL && !pattern.rule->optional;
    if (must_match && matches.count == 0)
        return fail(search->error, "nothing matches %s; a '-' before the path makes it optional",
                    pattern.rule->value);
    vec_each (match, &matches) {
        struct stat status;
        if (lstat(*match, &status) < 0)
            continue;
        if (pattern.files_only && S_ISDIR(status.st_mode)) {
            if (must_match && strpbrk(pattern.rule->value, "*?[") == NULL)
                return refuse_directory(pattern.rule, search->error);
            continue;
        }
        const mode_t type = status.st_mode & S_IFMT;
        if ((pattern.kind == GUARD_HIDE ? add_hidden(search, index, *match, type)
                                        : add_protected(search, index, *match, type)) < 0)
            return -1;
    }
    return 0;
}

/* Goes on after an error, and through the patterns that it derives on the way. */
static int find_from(struct search *search, size_t first)
{
    struct error *reported = search->error;
    struct error later;
    for (size_t i = first; i < search->guards->patterns.count; i++) {
        if (find_matches(search, i) == 0)
            continue;
        if (search->guards->patterns.items[i].rule != NULL)
            rule_locate(search->guards->patterns.items[i].rule, search->error);
        search->error = &later;
    }
    const bool failed = search->error != reported;
    search->error = reported;
    return failed ? -1 : 0;
}

/* The first link on the way to `directory` redirects a pattern that starts there. */
static void note_redirection(struct guards *guards, const char *directory)
{
    __attribute__((cleanup(steps_free))) step_list steps = {0};
    struct resolved found;
    struct error ignored;
    AUTO_CLOSE int fd = resolve_path(directory, &found, &steps, &ignored);
    free(found.path);
    if (steps.count == 0 || steps.items[0].target == NULL ||
        strlist_has(&guards->redirections, steps.items[0].path))
        return;
    strlist_add(&guards->redirections, steps.items[0].path);
    vec_push(&guards->steps, (struct step){str_copy(steps.items[0].path)});
}

static void find_redirections(struct guards *guards)
{
    AUTO_FREE char *last = NULL;
    vec_each (pattern, &guards->patterns) {
        if (pattern->kind != GUARD_PROTECT ||
            (pattern->surveyed && !strchr(pattern->surveyed, '/')))
            continue;
        AUTO_STRLIST struct strlist directories = {0};
        if (pattern->surveyed == NULL)
            strlist_adopt(&directories, glob_directory(pattern->glob));
        vec_each (tree, &guards->trees) {
            for (size_t i = 0; pattern->surveyed && i < tree->matches.count; i++) {
                if (path_below(pattern->surveyed, path_base(tree->matches.items[i])))
                    strlist_add(&directories, tree->matches.items[i]);
            }
        }
        vec_each (directory, &directories) {
            if (last == NULL || !str_equal(last, *directory))
                note_redirection(guards, *directory);
            free(last);
            last = str_copy(*directory);
        }
    }
}

/* A directory that cannot be searched could hold anything, and the command could open it. */
static void hide_closed(struct guards *guards)
{
    for (size_t i = 0; i < guards->policy_patterns; i++) {
        const struct guard_pattern *pattern = &guards->patterns.items[i];
        if (pattern->kind != GUARD_HIDE || pattern->surveyed == NULL)
            continue;
        vec_each (tree, &guards->trees) {
            vec_each (path, &tree->closed) {
                if (glob_relate(pattern->glob, *path) == GLOB_ABOVE)
                    vec_push(&guards->found,
                             (struct guard){str_copy(*path), S_IFDIR, GUARD_HIDE, .pattern = i,
                                            .match = str_copy(*path)});
            }
        }
        return;
    }
}

static void find_holes(struct guards *guards)
{
    AUTO_LISTINGS struct listings listings = {0};
    vec_each (guard, &guards->found) {
        if (guard->kind != GUARD_PROTECT || !S_ISDIR(guard->type))
            continue;
        vec_each (pattern, &guards->patterns) {
            if (pattern->lifts != GUARD_PROTECT)
                continue;
            /* Searching for a "**" would walk the whole tree, so it is tried in place. */
            const char *any_depth = strstr(pattern->glob, "/**/");
            AUTO_FREE char *parent = path_parent(guard->path);
            AUTO_TEXT struct text glob = {0};
            glob_add_literal(&glob, any_depth ? parent : "");
            text_add(&glob, any_depth ? any_depth + strlen("/**") : pattern->glob);
            AUTO_STRLIST struct strlist paths = {0};
            struct error ignored;
            if (glob_relate(glob.data, guard->path) == GLOB_ABOVE)
                (void)!glob_find(glob.data, &listings, &paths, &ignored);
            vec_each (path, &paths) {
                struct stat status;
                if (path_below(*path, guard->path) && lstat(*path, &status) == 0 &&
                    S_ISDIR(status.st_mode) && !guards_protector(guards, *path, true))
                    strlist_add(&guards->holes, *path);
            }
        }
    }
    strlist_sort(&guards->holes);
}

static int by_path_and_strength(const void *a, const void *b)
{
    const struct guard *one = a, *other = b;
    const int order = path_compare(one->path, other->path);
    if (order != 0)
        return order;
    return one->kind != other->kind ? (int)other->kind - (int)one->kind
                                    : one->movable - other->movable;
}

static bool is_covered_by(const struct guards *guards, const struct guard *guard,
                          const struct guard *outer)
{
    const char *rest = path_below(guard->path, outer->path);
    if (rest == NULL || *rest == '\0' || outer->kind == GUARD_HIDE)
        return rest != NULL;
    vec_each (hole, &guards->holes) {
        if (path_below(*hole, outer->path) && path_below(guard->path, *hole))
            return false;
    }
    return guard->kind == GUARD_PROTECT &&
           guards->patterns.items[guard->pattern].role != ROLE_SETTINGS;
}

/* Sorts the guards, and drops those that are void or that another covers. */
static void tidy(struct guards *guards)
{
    if (guards->found.count == 0)
        return;
    struct guard *all = guards->found.items;
    qsort(all, guards->found.count, sizeof(*all), by_path_and_strength);
    size_t kept = 0;
    VEC(size_t) above = {0};
    for (size_t i = 0; i < guards->found.count; i++) {
        while (above.count > 0 && !path_below(all[i].path, all[above.items[above.count - 1]].path))
            above.count--;
        if ((all[i].untracked_only && all[i].tracked) ||
            (above.count > 0 &&
             is_covered_by(guards, &all[i], &all[above.items[above.count - 1]]))) {
            guard_free(&all[i]);
            continue;
        }
        vec_push(&above, kept);
        all[kept++] = all[i];
    }
    free(above.items);
    guards->found.count = kept;
}

int guards_search(struct guards *guards, time_t recent, bool strict, struct error *error)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    guards_forget(guards);
    vec_each (tree, &guards->trees)
        survey_run(tree, &guards->survey_names, recent);
    struct error later;
    int result = guards->protects_git ? git_guard_all(guards, error) : 0;
    struct search search = {guards, .strict = strict, .error = result < 0 ? &later : error};
    result |= find_from(&search, 0);
    listings_free(&search.listings);
    hide_closed(guards);
    result |= tracked_mark(guards, strict, result < 0 ? &later : error);
    find_redirections(guards);
    find_holes(guards);
    tidy(guards);
    clock_gettime(CLOCK_MONOTONIC, &end);
    guards->search_ms =
        (uint64_t)((end.tv_sec - start.tv_sec) * 1000 + (end.tv_nsec - start.tv_nsec) / 1000000);
    return result;
}

int guards_find(struct guards *guards, time_t recent, struct error *error)
{
    return guards_search(guards, recent, false, error);
}

int guards_add_repository(struct guards *guards, const char *git_dir, struct error *error)
{
    const size_t first = guards->patterns.count;
    struct search search = {guards, .error = error};
    if (!strlist_has(&guards->noticed, git_dir))
        strlist_add(&guards->noticed, git_dir);
    const int result =
        git_guard_add(guards, git_dir, NULL, error) < 0 ? -1 : find_from(&search, first);
    listings_free(&search.listings);
    tidy(guards);
    return result;
}
