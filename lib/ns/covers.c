#include "ns/covers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/events.h"
#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "ns/mounts.h"
#include "policy/expand.h"

/* What lies over a hidden path: [is a directory][cannot be read]. */
static const char *const blanks[2][2] = {{"empty", "sealed"}, {"empty.d", "sealed.d"}};

static int make_blanks(struct error *error)
{
    if (mknod(blanks[0][0], S_IFREG | 0444, 0) < 0 || mknod(blanks[0][1], S_IFREG, 0) < 0 ||
        mkdir(blanks[1][0], 0555) < 0 || mkdir(blanks[1][1], 0) < 0)
        return fail_errno(error, "cannot make covers for hidden paths");
    return 0;
}

static bool needs_cover(const view_plan *plan, const struct guard *guard)
{
    const bool hides = guard->kind == GUARD_HIDE;
    const struct entry *holder = view_plan_find(plan, guard->path);
    if (entry_is_hosts(holder) && (hides || holder->writable))
        return true;
    vec_each (entry, plan) {
        if (entry_is_hosts(entry) && (hides || entry->writable) &&
            path_below(entry->path, guard->path))
            return true;
    }
    return false;
}

/* Adds the path and its ancestors, as far as the command could rename them. */
static void add_pins(const view_plan *plan, const char *path, bool itself, struct strlist *pins)
{
    AUTO_FREE char *ancestor = str_copy(path);
    for (bool more = itself || path_up(ancestor); more; more = path_up(ancestor)) {
        const struct entry *holder = view_plan_find(plan, ancestor);
        if (entry_is_hosts(holder) && holder->writable && !str_equal(holder->path, ancestor))
            strlist_add(pins, ancestor);
    }
}

/*
 * The kernel refuses to rename or remove what is a mount point anywhere in the namespace. So the
 * pins go on a layer that a clean copy then covers: in the command's own layer they would be
 * boundaries that rename(2) cannot cross.
 */
static int pin_in(const view_plan *plan, const struct entry *holder, const struct strlist *pins,
                  struct error *error)
{
    AUTO_FREE char *top = staged(holder->path);
    AUTO_CLOSE int clean = -1;
    for (size_t i = pins->count; i-- > 0;) {
        if (view_plan_find(plan, pins->items[i]) != holder)
            continue;
        if (clean < 0 && (clean = mount_copy(top, 0, error)) < 0)
            return -1;
        AUTO_FREE char *target = staged(pins->items[i]);
        struct stat status;
        if (lstat(target, &status) < 0)
            return fail_errno(error, "cannot pin %s", pins->items[i]);
        if (mount_bind(blanks[S_ISDIR(status.st_mode)][1], target, MOUNT_ATTR_RDONLY, error) < 0)
            return -1;
    }
    return clean < 0 ? 0 : mount_attach(clean, top, error);
}

/* A guard would be worth nothing if its ancestors, or the links that lead to it, could move. */
static int pin_ancestors(const struct view *view, struct error *error)
{
    const view_plan *plan = &view->plan;
    AUTO_STRLIST struct strlist pins = {0};
    vec_each (index, &view->mounted)
        add_pins(plan, view->guards.found.items[*index].path, false, &pins);
    vec_each (step, &view->guards.steps)
        add_pins(plan, step->path, true, &pins);
    strlist_sort(&pins);
    vec_each (entry, plan) {
        if (entry->writable && pin_in(plan, entry, &pins, error) < 0)
            return -1;
    }
    return 0;
}

/*
 * Has git ignore the hidden files that it does not track, or `git add -A` would commit them empty.
 * Gives 1 if that was done, or 0 if the repository has no exclude file to lay ours over.
 */
static int exclude_from_git(const struct view *view, const char *repository, struct error *error)
{
    AUTO_FREE char *path = path_join(repository, "info/exclude");
    AUTO_FREE char *target = staged(path);
    AUTO_TEXT struct text lines = {0};
    struct resolved found;
    struct error unusable;
    AUTO_CLOSE int fd = resolve_path(path, &found, NULL, &unusable);
    AUTO_FREE char *real = found.path;
    if (fd < 0 || !str_equal(real, path) ||
        file_read(AT_FDCWD, target, 1 << 20, &lines, &unusable) < 0)
        return 0;
    vec_each (guard, &view->guards.found) {
        if (guard->repository == NULL || guard->tracked ||
            !str_equal(guard->repository, repository))
            continue;
        if (strchr(guard->path, '\n') != NULL)
            return 0;
        text_add(&lines, "\n/");
        glob_add_literal(&lines, guard->path + guard->name_start);
    }
    if (file_replace(AT_FDCWD, "exclude", lines.data, lines.length, error) < 0 ||
        mount_bind("exclude", target, MOUNT_ATTR_RDONLY, error) < 0 ||
        rename("exclude", "excluded") < 0)
        return -1;
    return 1;
}

struct repositories {
    struct strlist seen;
    struct strlist excluding;
};

/* Whether git would notice an empty cover. Then it gets one that makes git fail aloud. */
static int must_seal(const struct view *view, const struct guard *guard,
                     struct repositories *repositories, struct error *error)
{
    if (guard->tracked || guard->repository == NULL)
        return guard->tracked;
    if (!strlist_has(&repositories->seen, guard->repository)) {
        strlist_add(&repositories->seen, guard->repository);
        int excluded = exclude_from_git(view, guard->repository, error);
        if (excluded < 0)
            return -1;
        if (excluded > 0)
            strlist_add(&repositories->excluding, guard->repository);
    }
    return !strlist_has(&repositories->excluding, guard->repository);
}

static void repositories_free(struct repositories *repositories)
{
    strlist_free(&repositories->seen);
    strlist_free(&repositories->excluding);
}

int covers_mount(struct view *view, struct error *error)
{
    for (size_t i = 0; i < view->guards.found.count; i++) {
        if (needs_cover(&view->plan, &view->guards.found.items[i]))
            vec_push(&view->mounted, i);
    }
    if (view->mounted.count + view->guards.steps.count == 0)
        return 0;
    if (make_blanks(error) < 0 || pin_ancestors(view, error) < 0)
        return -1;

    __attribute__((cleanup(repositories_free))) struct repositories repositories = {0};
    vec_each (index, &view->mounted) {
        const struct guard *guard = &view->guards.found.items[*index];
        AUTO_FREE char *target = staged(guard->path);
        int sealed = guard->kind == GUARD_HIDE ? must_seal(view, guard, &repositories, error) : 0;
        if (sealed < 0)
            return -1;
        const char *source =
            guard->kind == GUARD_HIDE ? blanks[S_ISDIR(guard->type)][sealed] : target;
        if (mount_bind(source, target, MOUNT_ATTR_RDONLY, error) < 0)
            return -1;
    }
    return 0;
}

static void log_guard_event(const char *path, const char *verdict, const char *reason)
{
    struct event event = event_begin("guard");
    event_string(&event, "path", path);
    event_string(&event, "verdict", verdict);
    event_string(&event, "reason", reason);
    event_end(&event);
}

int covers_check(const struct view *view, struct error *error)
{
    vec_each (index, &view->mounted) {
        const char *path = view->guards.found.items[*index].path;
        struct statx status;
        if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
            (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0)
            continue;
        log_guard_event(path, "stopped", "replaced");
        return fail(error,
                    "stopped the command: %s was replaced from outside, which lifts its guard",
                    path);
    }
    return 0;
}

static int set_aside(const struct guards *guards, const char *path, struct error *error)
{
    uint32_t unique = 0;
    if (getrandom(&unique, sizeof(unique), 0) < 0)
        return fail_errno(error, "cannot set aside the protected path %s", path);
    AUTO_FREE char *name = str_format("%.200s.set-aside-%08" PRIx32, path_base(path), unique);

    /* Beside it, or as far up as it takes to be out of what is protected. */
    AUTO_FREE char *directory = str_copy(path);
    while (path_up(directory)) {
        AUTO_FREE char *aside = path_join(directory, name);
        /* A glob such as NAME* protects that name too. */
        if (guards_judge(guards, aside, false) >= GUARD_PROTECT) {
            free(aside);
            aside = path_join(directory, strrchr(name, '.') + 1);
        }
        if (guards_judge(guards, aside, false) >= GUARD_PROTECT)
            continue;
        if (rename(path, aside) < 0)
            break;
        report("the command made the protected path %s; it is set aside as %s", path, aside);
        log_guard_event(path, "set-aside", "created");
        return 0;
    }
    /* It went along with an ancestor. */
    if (errno == ENOENT)
        return 0;
    error_set_errno(error, "cannot set aside %s, which is protected but was made by the command",
                    path);
    return fail_advise(error, "remove it before you run anything there");
}

int covers_set_aside(const struct view *view, struct error *error)
{
    AUTO_STRLIST struct strlist paths = {0};
    int result = guards_find_new(&view->guards, &paths, error);
    vec_each (path, &paths) {
        /* What is in a copy is judged when it is applied. */
        const struct entry *holder = view_plan_find(&view->plan, *path);
        if (holder != NULL && holder->kind == ENTRY_BIND && holder->writable &&
            set_aside(&view->guards, *path, error) < 0)
            result = -1;
    }
    return result;
}
