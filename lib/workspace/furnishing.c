#include "workspace/furnishing.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"
#include "base/tool.h"
#include "plan/caches.h"
#include "workspace/in_image.h"
#include "workspace/paths.h"
#include "workspace/places.h"
#include "workspace/settings.h"

static const char *owned(struct plan *plan, char *path)
{
    strlist_adopt(&plan->mount_paths, path);
    return path;
}

/* Its real path, or as it is named if it does not exist, as for a service's account. */
static char *find_home(struct plan *plan)
{
    if (plan->places.image != NULL)
        return in_image_home(plan) ? str_copy(in_image_home(plan)) : NULL;
    AUTO_FREE char *named = dirs_home();
    if (named == NULL || *named != '/')
        return NULL;
    struct resolved found = {0};
    struct error absent;
    AUTO_CLOSE int fd = resolve_path(named, &found, &plan->grants.steps, &absent);
    if (fd >= 0 || strstr(named, "/.") != NULL || strstr(named, "//") != NULL)
        return found.path;
    return named[strlen(named) - 1] == '/' ? NULL : str_copy(named);
}

/* Landlock gives all that is below a writable home its rights. */
static bool has_room_for_home(const struct plan *plan, const char *home)
{
    static const char *const taken[] = {"/dev", "/proc", "/sys"};
    for (size_t i = 0; i < COUNT_OF(taken); i++) {
        if (path_below(home, taken[i]))
            return false;
    }
    vec_each (grant, &plan->grants.list) {
        if (grant->access == ACCESS_CONNECT && S_ISDIR(grant->type) &&
            path_below(grant->path, home))
            return false;
    }
    return !str_list_has("/,/tmp", ',', home) && grants_find(&plan->grants, home, ~0U) == NULL;
}

/* Through a second mount, the command would get past the guards of the first. */
static char *find_kept_home(struct plan *plan, const struct rule *rule, bool is_dry,
                            struct error *error)
{
    if (paths_resolve(plan, rule, error) < 0)
        return NULL;
    if (is_dry && access(rule->path, F_OK) < 0)
        return str_copy(rule->path);
    struct resolved found = {0};
    step_list steps = {0};
    AUTO_CLOSE int fd = directory_make(AT_FDCWD, rule->path, 0700, error) < 0
                            ? -1
                            : resolve_path(rule->path, &found, &steps, error);
    AUTO_FREE char *real = found.path;
    const char *project = plan->places.project ? plan->places.project : plan->places.workspace;
    bool is_in_project =
        real && project && (path_below(real, project) || path_below(project, real));
    vec_each (step, &steps)
        is_in_project |= project != NULL && step->target && path_below(step->path, project);
    steps_free(&steps);
    if (fd >= 0 && places_holds_home(real))
        error_set(error, "%s holds your own home, keys and all; name a new directory", real);
    else if (fd >= 0 && is_in_project)
        error_set(error, "%s must be apart from the project, %s", rule->path, project);
    else if (fd >= 0)
        return str_copy(real);
    rule_locate(rule, error);
    return NULL;
}

/* The variable's place in the plan, if a built-in profile has pointed it at this file in scratch.
 */
static char **find_pointer(struct plan *plan, const char *name, const char *file)
{
    AUTO_FREE char *entry = str_format("%s=%s/%s", name, plan->places.scratch, file);
    vec_each (variable, &plan->variables) {
        if (str_equal(*variable, entry))
            return variable;
    }
    return NULL;
}

/*
 * The copies in scratch are made again at each start, so git's own file must be the kept home's.
 * Only git inside is told of it. The copies come in below it, as the system's.
 */
static void keep_git_settings(struct plan *plan)
{
    if (plan->places.scratch == NULL)
        return;
    char **system = find_pointer(plan, "GIT_CONFIG_SYSTEM", SETTINGS_GIT_SYSTEM);
    char **global = find_pointer(plan, "GIT_CONFIG_GLOBAL", SETTINGS_GIT_GLOBAL);
    if (system == NULL || global == NULL)
        return;
    free(*system);
    *system = str_format("GIT_CONFIG_SYSTEM=%s/" SETTINGS_GIT_BOTH, plan->places.scratch);
    free(*global);
    *global = str_format("GIT_CONFIG_GLOBAL=%s/.gitconfig", plan->places.home);
}

/* A later `home` overrides a file that turns the switch off. */
static int check_home_switch(const struct plan *plan, struct error *error)
{
    const struct rule *kept = plan_last(plan, KEY_HOME);
    const struct rule *own = plan_last(plan, KEY_PRIVATE_HOME);
    if (kept == NULL || own == NULL || own->number || (own < kept && own->source != kept->source))
        return 0;
    error_set(error, "there is no private home for 'home' to keep in %s; drop one of the two",
              kept->value);
    return fail_at(own, error);
}

static int add_home(struct plan *plan, bool is_dry, mount_list *own, struct error *error)
{
    const struct rule *kept = plan_last(plan, KEY_HOME);
    AUTO_FREE char *home = find_home(plan);
    if (home == NULL || !has_room_for_home(plan, home)) {
        if (kept == NULL)
            return 0;
        error_set(error, "cannot put a home at %s", home ? home : "an unknown HOME");
        error_advise(error,
                     "it must not be granted itself, nor hold a directory granted with unix");
        return fail_at(kept, error);
    }
    char *source = kept ? find_kept_home(plan, kept, is_dry, error) : NULL;
    if (kept != NULL && source == NULL)
        return -1;
    plan->places.home = str_copy(home);
    if (kept != NULL)
        keep_git_settings(plan);
    vec_push(own, (struct mount){.path = plan->places.home,
                                 .kind = MOUNT_HOME,
                                 .is_directory = true,
                                 .writable = true,
                                 .executable = true,
                                 .source = source ? owned(plan, source) : NULL});

    const char *project = plan->places.project ? plan->places.project : plan->places.workspace;
    const char *below = project ? path_below(project, home) : NULL;
    const char *slash = below ? strchr(below, '/') : NULL;
    AUTO_FREE char *way = slash ? str_copy_n(project, (size_t)(slash - project)) : NULL;
    if (way != NULL && grants_find(&plan->grants, way, ~0U) == NULL)
        vec_push(own, (struct mount){.path = owned(plan, str_copy(way)),
                                     .kind = MOUNT_BARE,
                                     .is_directory = true});
    return 0;
}

static void add_caches(struct plan *plan, mount_list *own)
{
    const char *scratch = plan->places.scratch;
    const char *last = "";
    for (size_t i = 0; scratch != NULL && i < package_cache_count; i++) {
        const struct package_cache *cache = &package_caches[i];
        AUTO_FREE char *real = str_equal(cache->inside, last) ? NULL : package_cache_find(cache);
        if (real == NULL || path_below(real, scratch) || path_below(scratch, real) ||
            places_holds_home(real))
            continue;
        last = cache->inside;
        vec_push(own, (struct mount){.path = owned(plan, path_join(scratch, cache->inside)),
                                     .kind = MOUNT_CACHE,
                                     .is_directory = true,
                                     .writable = true,
                                     .executable = true,
                                     .source = owned(plan, str_copy(real))});
    }
}

/* The first line of what NSS has for an id, without the hash of a password; or NULL. */
static char *ask_nss(char *database, unsigned id)
{
    AUTO_FREE char *key = str_format("%u", id);
    AUTO_TEXT struct text said = {0};
    AUTO_TEXT struct text complaint = {0};
    struct error none;
    const struct tool_call call = {.words = (char *[]){"/usr/bin/getent", database, key, NULL},
                                   .output = &said,
                                   .errors = &complaint};
    const char *line = tool_capture(&call, &none) == 0 ? text_string(&said) : "";
    const size_t name = strcspn(line, ":\n");
    const char *rest = line[name] == ':' ? strchr(line + name + 1, ':') : NULL;
    return rest ? str_format("%.*s:x%.*s\n", (int)name, line, (int)strcspn(rest, "\n"), rest)
                : NULL;
}

/* A directory service is out of the command's reach. */
static void add_account(struct plan *plan)
{
    AUTO_FREE char *listed = dirs_account_home();
    if (listed != NULL || grants_find(&plan->grants, "/etc/passwd", ACCESS_READ) == NULL)
        return;
    plan->account = ask_nss("passwd", geteuid());
    plan->group = plan->account ? ask_nss("group", getegid()) : NULL;
}

static bool is_behind_link(const struct plan *plan, const char *path)
{
    vec_each (step, &plan->grants.steps) {
        if (step->target != NULL && path_below(path, step->path))
            return true;
    }
    return false;
}

/*
 * pg_virtualenv insists on this directory, though it logs elsewhere. The host's logs can hold
 * passwords, so the command gets an empty one.
 */
static void add_log_directory(struct plan *plan)
{
    static const char path[] = "/var/log/postgresql";
    if (mounts_find(&plan->mounts, path) == NULL && !is_behind_link(plan, path) &&
        access(path, F_OK) == 0)
        vec_push(&plan->grants.steps, (struct step){.path = str_copy(path)});
}

static char *name_pnpm_store(void)
{
    for (size_t i = 0; i < package_cache_count; i++) {
        const struct package_cache *cache = &package_caches[i];
        char *path = str_equal(cache->inside, PNPM_STORE) ? package_cache_name(cache) : NULL;
        if (path != NULL && access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

/* It follows no link, since commands write there. */
static bool make_in_scratch(const char *scratch, const char *path)
{
    AUTO_STRLIST struct strlist names = {0};
    strlist_add_split(&names, path, '/');
    AUTO_CLOSE int directory = open(scratch, O_PATH | O_DIRECTORY | O_CLOEXEC);
    vec_each (name, &names) {
        AUTO_CLOSE int parent = fd_take(&directory);
        mkdirat(parent, *name, 0700);
        directory = openat(parent, *name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return directory >= 0;
}

/*
 * pnpm notes the path of its store in node_modules, and refuses to work on that with another. So
 * in the private home, the path of the host's store leads to the one in scratch.
 */
static void add_pnpm_store(struct plan *plan, bool is_dry)
{
    const char *scratch = plan->places.scratch;
    AUTO_FREE char *named = scratch && plan->places.home ? name_pnpm_store() : NULL;
    AUTO_FREE char *home = named ? dirs_home() : NULL;
    const char *below = home ? path_below(named, home) : NULL;
    AUTO_FREE char *link = below ? path_join(plan->places.home, below) : NULL;
    const struct mount *holder = link ? mounts_find(&plan->mounts, link) : NULL;
    /* A home that is kept would lead the next workspace to this one's scratch. */
    if (holder == NULL || mount_is_hosts(holder) || plan_last(plan, KEY_HOME) != NULL ||
        is_behind_link(plan, link) || (!is_dry && !make_in_scratch(scratch, PNPM_STORE)))
        return;
    vec_push(&plan->grants.steps,
             (struct step){.path = str_copy(link), .target = path_join(scratch, PNPM_STORE)});
    vec_each (variable, &plan->variables) {
        if (str_after(*variable, "PNPM_HOME=") != NULL)
            return;
    }
    AUTO_FREE char *parent = path_parent(named);
    strlist_adopt(&plan->variables, str_format("PNPM_HOME=%s", parent));
}

int furnishing_resolve(struct plan *plan, const struct resolving *how, struct error *error)
{
    if (check_home_switch(plan, error) < 0)
        return -1;
    mount_list own = {0};
    const bool has_image = plan->places.image != NULL;
    /* All of an image is the command's own. */
    const bool has_home = has_image ? plan_last(plan, KEY_HOME) != NULL : plan_has_own_home(plan);
    if (has_image) {
        in_image_furnish(plan, how->image_settings);
        vec_push(&own, (struct mount){"/", MOUNT_IMAGE, true, true, true});
    }
    const int result = has_home ? add_home(plan, how->is_dry, &own, error) : 0;
    if (result == 0) {
        if (plan_number(plan, KEY_CACHES, false))
            add_caches(plan, &own);
        if (!how->is_dry && !has_image)
            add_account(plan);
        mounts_make(&plan->grants, plan->copied, &own, &plan->mounts);
        if (has_home && !has_image) {
            add_log_directory(plan);
            add_pnpm_store(plan, how->is_dry);
        }
    }
    free(own.items);
    return result;
}
