#include "wasi/layout.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "policy/expand.h"
#include "policy/glob.h"
#include "policy/grants.h"
#include "policy/places.h"

struct planner {
    struct layout *layout;
    struct policy *policy;
    struct grants grants;
    struct guards guards;
    const char *here;
};

/* The decision, for a real path. */
static unsigned access_to(const struct planner *planner, const char *path, mode_t type)
{
    unsigned access = grants_access(&planner->grants, path) & (ACCESS_READ | ACCESS_WRITE);
    enum guard_kind guard = guards_judge(&planner->guards, path, S_ISDIR(type));
    return guard == GUARD_HIDE ? 0 : guard == GUARD_PROTECT ? access & ACCESS_READ : access;
}

static bool is_writable(const struct planner *planner, const char *path, mode_t type)
{
    return access_to(planner, path, type) & ACCESS_WRITE;
}

static unsigned access_to_parent(const struct planner *planner, const char *path)
{
    AUTO_FREE char *parent = str_copy(path);
    return path_up(parent) ? access_to(planner, parent, S_IFDIR) : 0;
}

static void add_area(struct planner *planner, const char *place, const char *source, mode_t type,
                     enum guard_kind guard)
{
    struct layout *layout = planner->layout;
    vec_each (area, &layout->areas) {
        if (str_equal(area->place, place))
            return;
    }
    char *own = str_copy(place);
    vec_push(&layout->areas, (struct area){own, source ? str_copy(source) : NULL, type,
                                           source && is_writable(planner, source, type), guard});
    if (guard >= GUARD_PROTECT && layout->guarded == NULL)
        layout->guarded = own;
    if (guard == GUARD_NONE && !S_ISDIR(type) && layout->single_file == NULL)
        layout->single_file = own;
}

static void name_directory(struct planner *planner, const char *path)
{
    preopens_add(&planner->layout->preopens, path, planner->here,
                 is_writable(planner, path, S_IFDIR));
}

/* The name "/" is the working directory's, so the root's directories go one by one. */
static int name_root(struct planner *planner, struct error *error)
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
            !access_to(planner, real, S_IFDIR))
            continue;
        name_directory(planner, real);
        preopens_add_typed(&planner->layout->preopens, real, path, planner->here,
                           is_writable(planner, real, S_IFDIR));
    }
    return 0;
}

static int plan_directory(struct planner *planner, const char *path, const char *typed,
                          struct error *error)
{
    preopens_add_typed(&planner->layout->preopens, path, typed, planner->here,
                       is_writable(planner, path, S_IFDIR));
    if (access_to(planner, path, S_IFDIR) == access_to_parent(planner, path))
        return 0;
    add_area(planner, path, path, S_IFDIR, GUARD_NONE);
    /* From inside it, also ".", ".." and so on, up to it. */
    AUTO_FREE char *ancestor = str_copy(planner->here);
    for (; path_below(ancestor, path) && !str_equal(ancestor, path); path_up(ancestor)) {
        if (access_to(planner, ancestor, S_IFDIR))
            name_directory(planner, ancestor);
    }
    name_directory(planner, path);
    return str_equal(path, "/") && !str_equal(planner->here, "/") ? name_root(planner, error) : 0;
}

/* The guest gets the directory in which the user named the file, as the jail shows it. */
static int plan_file(struct planner *planner, const struct grant *grant, const char *typed,
                     struct error *error)
{
    AUTO_FREE char *typed_parent = path_parent(typed);
    AUTO_FREE char *parent = realpath(typed_parent, NULL);
    if (parent == NULL)
        return fail_errno(error, "cannot grant %s", typed);
    AUTO_FREE char *place = path_join(parent, path_base(typed));
    if (guards_judge(&planner->guards, place, false) == GUARD_HIDE)
        return 0;

    unsigned access = access_to(planner, grant->path, grant->type);
    unsigned around = access_to(planner, parent, S_IFDIR);
    bool writable = (access | around) & ACCESS_WRITE;
    preopens_add_typed(&planner->layout->preopens, parent, typed_parent, planner->here, writable);
    if (str_equal(place, grant->path) && (access & ~around) == 0)
        return 0;
    add_area(planner, place, grant->path, grant->type, GUARD_NONE);
    preopens_add(&planner->layout->preopens, parent, planner->here, writable);
    return 0;
}

static int plan_grant(struct planner *planner, const struct grant *grant, struct error *error)
{
    if (access_to(planner, grant->path, grant->type) == 0)
        return 0;
    AUTO_TEXT struct text typed = {0};
    if (expand_path(planner->policy, grant->rule, &typed, error) < 0)
        return -1;
    return S_ISDIR(grant->type) ? plan_directory(planner, grant->path, typed.data, error)
                                : plan_file(planner, grant, typed.data, error);
}

/* A mount point cannot be renamed or removed, so nothing can take the place of `path`. */
static void pin_ancestors(struct planner *planner, const char *path)
{
    AUTO_FREE char *ancestor = str_copy(path);
    while (path_up(ancestor)) {
        if (access_to_parent(planner, ancestor) & ACCESS_WRITE)
            add_area(planner, ancestor, ancestor, S_IFDIR, GUARD_ABOVE);
    }
}

static void plan_guards(struct planner *planner)
{
    vec_each (guard, &planner->guards.found) {
        bool hidden = guard->kind == GUARD_HIDE;
        if (access_to_parent(planner, guard->path) & (hidden ? ACCESS_READ : ACCESS_WRITE))
            add_area(planner, guard->path, hidden ? NULL : guard->path, guard->type, guard->kind);
        pin_ancestors(planner, guard->path);
    }
    vec_each (step, &planner->guards.steps) {
        if (step->target == NULL || !(access_to_parent(planner, step->path) & ACCESS_WRITE))
            continue;
        add_area(planner, step->path, step->path, S_IFLNK, GUARD_PROTECT);
        pin_ancestors(planner, step->path);
    }
}

/* Whether the guest could make a path that a protecting pattern would then match. */
static bool could_be_made(const struct planner *planner, const char *glob)
{
    AUTO_TEXT struct text fixed = {0};
    const char *rest = glob;
    for (; *rest != '\0' && strchr("*?[", *rest) == NULL; rest++) {
        rest += *rest == '\\' && rest[1] != '\0';
        text_add_n(&fixed, rest, 1);
    }
    if (*rest == '\0' && access(text_string(&fixed), F_OK) == 0)
        return false;
    vec_each (guard, &planner->guards.found) {
        const char *below = path_below(text_string(&fixed), guard->path);
        if (below != NULL && *below != '\0')
            return false;
    }
    vec_each (area, &planner->layout->areas) {
        if (area->writable && S_ISDIR(area->type) && glob_relate(glob, area->place) == GLOB_ABOVE)
            return true;
    }
    return false;
}

/* A mount needs something to be on. */
static int check_new_paths(const struct planner *planner, struct best_effort *effort,
                           struct error *error)
{
    vec_each (pattern, &planner->guards.patterns) {
        if (pattern->kind != GUARD_PROTECT || !could_be_made(planner, pattern->glob))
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

/* The built-in profiles' grants are for native programs: /usr, /proc, toolchains, caches. */
static void keep_own_grants(struct planner *planner)
{
    struct grants *grants = &planner->grants;
    const char *workspace = planner->policy->places.workspace;
    size_t kept = 0;
    vec_each (grant, &grants->list) {
        bool own = !rule_is_built_in(grant->rule) ||
                   (workspace != NULL && str_equal(grant->rule->value, "${CORDON_WORKSPACE}"));
        if (own && (grant->access & ACCESS_READ))
            grants->list.items[kept++] = *grant;
        else
            free(grant->path);
    }
    grants->list.count = kept;
}

static int add_guard(struct policy *policy, enum key key, const char *path, struct error *error)
{
    AUTO_TEXT struct text glob = {0};
    glob_add_literal(&glob, path);
    return policy_add_flag(policy, key, glob.data, error);
}

static int guard_cache(struct planner *planner, const struct cache *cache, struct error *error)
{
    if (cache->directory == NULL)
        return 0;
    bool exposed = (grants_access(&planner->grants, cache->directory) |
                    grants_access(&planner->grants, cache->secret_file)) &
                   ACCESS_WRITE;
    vec_each (grant, &planner->grants.list)
        exposed |= (grant->access & ACCESS_WRITE) && path_below(grant->path, cache->directory);
    if (!exposed)
        return 0;
    if (add_guard(planner->policy, KEY_PROTECT, cache->directory, error) < 0)
        return -1;
    return add_guard(planner->policy, KEY_HIDE, cache->secret_file, error);
}

static void plan_working_directory(const struct planner *planner, char *const *arguments)
{
    struct layout *layout = planner->layout;
    if (guards_judge(&planner->guards, planner->here, true) == GUARD_HIDE)
        return;
    vec_each (area, &layout->areas) {
        const char *rest = path_below(area->place, planner->here);
        if (rest != NULL && *rest != '\0' && area->guard == GUARD_NONE) {
            layout->here = planner->here;
            layout->writable_below |= area->writable;
        }
    }
    if (layout->here == NULL)
        return;
    vec_each (grant, &planner->grants.list)
        layout->dotted |= str_after(grant->rule->value, "./") && grant->rule->value[2] != '\0';
    for (; *arguments != NULL; arguments++)
        layout->dotted |= str_after(*arguments, "./") || strstr(*arguments, "=./");
}

static int by_place(const void *a, const void *b)
{
    return path_compare(((const struct area *)a)->place, ((const struct area *)b)->place);
}

static int plan(struct planner *planner, const struct cache *cache, struct best_effort *effort,
                struct error *error)
{
    struct policy *policy = planner->policy;
    if (grants_resolve(&planner->grants, policy, error) < 0)
        return -1;
    keep_own_grants(planner);
    if (planner->grants.list.count == 0)
        return 0;
    if ((planner->here = places_directory(policy, error)) == NULL)
        return -1;
    /* Adding rules moves those that the grants point to. */
    size_t rules = policy->rules.count;
    if (guard_cache(planner, cache, error) < 0)
        return -1;
    if (policy->rules.count != rules) {
        grants_free(&planner->grants);
        if (grants_resolve(&planner->grants, policy, error) < 0)
            return -1;
        keep_own_grants(planner);
    }
    if (guards_resolve(&planner->guards, policy, error) < 0)
        return -1;
    vec_each (grant, &planner->grants.list) {
        if (plan_grant(planner, grant, error) < 0)
            return -1;
    }
    plan_guards(planner);
    if (planner->layout->areas.count > 0)
        qsort(planner->layout->areas.items, planner->layout->areas.count, sizeof(struct area),
              by_place);
    return check_new_paths(planner, effort, error);
}

int layout_plan(struct layout *layout, struct policy *policy, char *const *arguments,
                const struct cache *cache, struct best_effort *effort, struct error *error)
{
    if (policy_number(policy, KEY_MODE, MODE_DIRECT) != MODE_DIRECT) {
        error_set(error, "cannot work on a copy of the workspace: a WASI guest writes in place");
        return fail_at(policy_last(policy, KEY_MODE), error);
    }
    struct planner planner = {layout, policy};
    int result = plan(&planner, cache, effort, error);
    if (result == 0 && planner.here != NULL)
        plan_working_directory(&planner, arguments);
    grants_free(&planner.grants);
    guards_free(&planner.guards);
    return result;
}
