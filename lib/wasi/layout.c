#include "wasi/layout.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/glob.h"
#include "base/path.h"
#include "plan/grants.h"

struct laying {
    struct layout *layout;
    struct plan *plan;
    struct guards guards;
    const char *here;
};

/* The decision, for a real path. */
static unsigned access_to(const struct laying *laying, const char *path, mode_t type)
{
    unsigned access = grants_access(&laying->plan->grants, path) & (ACCESS_READ | ACCESS_WRITE);
    enum guard_kind guard = guards_judge(&laying->guards, path, S_ISDIR(type));
    return guard == GUARD_HIDE ? 0 : guard == GUARD_PROTECT ? access & ACCESS_READ : access;
}

static bool is_writable(const struct laying *laying, const char *path, mode_t type)
{
    return access_to(laying, path, type) & ACCESS_WRITE;
}

static unsigned access_to_parent(const struct laying *laying, const char *path)
{
    AUTO_FREE char *parent = str_copy(path);
    return path_up(parent) ? access_to(laying, parent, S_IFDIR) : 0;
}

static void add_area(struct laying *laying, const char *place, const char *source, mode_t type,
                     enum guard_kind guard)
{
    struct layout *layout = laying->layout;
    vec_each (area, &layout->areas) {
        if (str_equal(area->place, place))
            return;
    }
    char *own = str_copy(place);
    vec_push(&layout->areas, (struct area){.place = own,
                                           .source = source ? str_copy(source) : NULL,
                                           .type = type,
                                           .writable = source && is_writable(laying, source, type),
                                           .guard = guard});
    if (guard >= GUARD_PROTECT && layout->guarded == NULL)
        layout->guarded = own;
    if (guard == GUARD_NONE && !S_ISDIR(type) && layout->single_file == NULL)
        layout->single_file = own;
}

static void name_directory(struct laying *laying, const char *path)
{
    preopens_add(&laying->layout->preopens, path, laying->here, is_writable(laying, path, S_IFDIR));
}

/* The name "/" is the working directory's, so the root's directories go one by one. */
static int name_root(struct laying *laying, struct error *error)
{
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(AT_FDCWD, "/", &names, error) < 0)
        return -1;
    vec_each (name, &names) {
        AUTO_FREE char *path = path_join("/", *name);
        AUTO_FREE char *real = realpath(path, NULL);
        AUTO_FREE char *inside = path_join(path, ".");
        bool shadowed = access(*name, F_OK) == 0;
        if (real == NULL || shadowed || access(inside, X_OK) < 0 ||
            !access_to(laying, real, S_IFDIR))
            continue;
        name_directory(laying, real);
        preopens_add_typed(&laying->layout->preopens, real, path, laying->here,
                           is_writable(laying, real, S_IFDIR));
    }
    return 0;
}

static int add_directory(struct laying *laying, const char *path, const char *typed,
                         struct error *error)
{
    preopens_add_typed(&laying->layout->preopens, path, typed, laying->here,
                       is_writable(laying, path, S_IFDIR));
    if (access_to(laying, path, S_IFDIR) == access_to_parent(laying, path))
        return 0;
    add_area(laying, path, path, S_IFDIR, GUARD_NONE);
    /* From inside it, also ".", ".." and so on, up to it. */
    AUTO_FREE char *ancestor = str_copy(laying->here);
    for (; path_below(ancestor, path) && !str_equal(ancestor, path); path_up(ancestor)) {
        if (access_to(laying, ancestor, S_IFDIR))
            name_directory(laying, ancestor);
    }
    name_directory(laying, path);
    return str_equal(path, "/") && !str_equal(laying->here, "/") ? name_root(laying, error) : 0;
}

/* The guest gets the directory in which the user named the file, as the jail shows it. */
static int add_file(struct laying *laying, const struct grant *grant, const char *typed,
                    struct error *error)
{
    AUTO_FREE char *typed_parent = path_parent(typed);
    AUTO_FREE char *parent = realpath(typed_parent, NULL);
    if (parent == NULL)
        return fail_errno(error, "cannot grant %s", typed);
    AUTO_FREE char *place = path_join(parent, path_base(typed));
    if (guards_judge(&laying->guards, place, false) == GUARD_HIDE)
        return 0;

    unsigned access = access_to(laying, grant->path, grant->type);
    unsigned around = access_to(laying, parent, S_IFDIR);
    bool writable = (access | around) & ACCESS_WRITE;
    preopens_add_typed(&laying->layout->preopens, parent, typed_parent, laying->here, writable);
    if (str_equal(place, grant->path) && (access & ~around) == 0)
        return 0;
    add_area(laying, place, grant->path, grant->type, GUARD_NONE);
    preopens_add(&laying->layout->preopens, parent, laying->here, writable);
    return 0;
}

static int add_grant(struct laying *laying, const struct grant *grant, struct error *error)
{
    if (access_to(laying, grant->path, grant->type) == 0)
        return 0;
    const char *typed = grant->rule->path;
    return S_ISDIR(grant->type) ? add_directory(laying, grant->path, typed, error)
                                : add_file(laying, grant, typed, error);
}

/* A mount point cannot be renamed or removed, so nothing can take the place of `path`. */
static void pin_ancestors(struct laying *laying, const char *path)
{
    AUTO_FREE char *ancestor = str_copy(path);
    while (path_up(ancestor)) {
        if (access_to_parent(laying, ancestor) & ACCESS_WRITE)
            add_area(laying, ancestor, ancestor, S_IFDIR, GUARD_ABOVE);
    }
}

static void add_guards(struct laying *laying)
{
    vec_each (guard, &laying->guards.found) {
        bool hidden = guard->kind == GUARD_HIDE;
        if (access_to_parent(laying, guard->path) & (hidden ? ACCESS_READ : ACCESS_WRITE))
            add_area(laying, guard->path, hidden ? NULL : guard->path, guard->type, guard->kind);
        pin_ancestors(laying, guard->path);
    }
    vec_each (step, &laying->guards.steps) {
        if (step->target == NULL || !(access_to_parent(laying, step->path) & ACCESS_WRITE))
            continue;
        add_area(laying, step->path, step->path, S_IFLNK, GUARD_PROTECT);
        pin_ancestors(laying, step->path);
    }
}

/* Whether the guest could make a path that a protecting pattern would then match. */
static bool could_be_made(const struct laying *laying, const char *glob)
{
    AUTO_TEXT struct text fixed = {0};
    const char *rest = glob;
    for (; *rest != '\0' && strchr("*?[", *rest) == NULL; rest++) {
        rest += *rest == '\\' && rest[1] != '\0';
        text_add_n(&fixed, rest, 1);
    }
    if (*rest == '\0' && access(text_string(&fixed), F_OK) == 0)
        return false;
    vec_each (guard, &laying->guards.found) {
        const char *below = path_below(text_string(&fixed), guard->path);
        if (below != NULL && *below != '\0')
            return false;
    }
    vec_each (area, &laying->layout->areas) {
        if (area->writable && S_ISDIR(area->type) && glob_relate(glob, area->place) == GLOB_ABOVE)
            return true;
    }
    return false;
}

/* A mount needs something to be on. */
static int check_new_paths(const struct laying *laying, struct best_effort *effort,
                           struct error *error)
{
    vec_each (pattern, &laying->guards.patterns) {
        if (pattern->kind != GUARD_PROTECT || !could_be_made(laying, pattern->glob))
            continue;
        error_set(error, "cannot keep the guest from making %s: only what exists can be protected",
                  pattern->glob);
        if (pattern->rule != NULL)
            rule_locate(pattern->rule, error);
        error_advise(error, "--rw can name just what it has to write");
        return best_effort_excuse(effort, "new-paths", error);
    }
    return 0;
}

static void guard_cache(struct plan *plan, const struct cache *cache)
{
    if (cache->directory == NULL)
        return;
    const struct grants *grants = &plan->grants;
    bool exposed =
        (grants_access(grants, cache->directory) | grants_access(grants, cache->secret_file)) &
        ACCESS_WRITE;
    vec_each (grant, &grants->list)
        exposed |= (grant->access & ACCESS_WRITE) && path_below(grant->path, cache->directory);
    if (!exposed)
        return;
    guard_rules_add(&plan->guards, GUARD_PROTECT, cache->directory);
    guard_rules_add(&plan->guards, GUARD_HIDE, cache->secret_file);
}

static void add_working_directory(const struct laying *laying, char *const *arguments)
{
    struct layout *layout = laying->layout;
    if (guards_judge(&laying->guards, laying->here, true) == GUARD_HIDE)
        return;
    vec_each (area, &layout->areas) {
        const char *rest = path_below(area->place, laying->here);
        if (rest != NULL && *rest != '\0' && area->guard == GUARD_NONE) {
            layout->here = laying->here;
            layout->writable_below |= area->writable;
        }
    }
    if (layout->here == NULL)
        return;
    vec_each (grant, &laying->plan->grants.list)
        layout->dotted |= str_after(grant->rule->value, "./") && grant->rule->value[2] != '\0';
    for (; *arguments != NULL; arguments++)
        layout->dotted |= str_after(*arguments, "./") || strstr(*arguments, "=./");
}

static int by_place(const void *a, const void *b)
{
    return path_compare(((const struct area *)a)->place, ((const struct area *)b)->place);
}

static int lay_out(struct laying *laying, const struct cache *cache, struct best_effort *effort,
                   struct error *error)
{
    struct plan *plan = laying->plan;
    if (plan->grants.list.count == 0)
        return 0;
    laying->here = plan->places.directory;
    guard_cache(plan, cache);
    if (guards_open(&laying->guards, plan, error) < 0)
        return -1;
    vec_each (grant, &laying->plan->grants.list) {
        if (add_grant(laying, grant, error) < 0)
            return -1;
    }
    add_guards(laying);
    if (laying->layout->areas.count > 0)
        qsort(laying->layout->areas.items, laying->layout->areas.count, sizeof(struct area),
              by_place);
    return check_new_paths(laying, effort, error);
}

int layout_make(struct layout *layout, struct plan *plan, char *const *arguments,
                const struct cache *cache, struct best_effort *effort, struct error *error)
{
    if (plan_number(plan, KEY_MODE, MODE_DIRECT) != MODE_DIRECT) {
        error_set(error, "cannot work on a copy of the workspace: a WASI guest writes in place");
        return fail_at(plan_last(plan, KEY_MODE), error);
    }
    struct laying laying = {.layout = layout, .plan = plan};
    int result = lay_out(&laying, cache, effort, error);
    if (result == 0 && laying.here != NULL)
        add_working_directory(&laying, arguments);
    guards_free(&laying.guards);
    return result;
}
