#include "workspace/toolchains.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/listing.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "workspace/places.h"

enum {
    /* Each takes a mount. A directory with more is granted whole. */
    MOST_SINGLE_PROGRAMS = 32
};

#define PROGRAM_FOLDERS "bin,sbin,condabin,shims,.bin"
#define SYSTEM_FOLDERS "/usr/bin,/usr/sbin,/bin,/sbin"

/* What lies beside the programs of an installation that has the mark. NULL is any installation. */
static const struct {
    const char *mark;
    const char *parts;
} installations[] = {
    {NULL, "bin,sbin,lib,lib32,lib64,libexec,include,share"},
    {"pyvenv.cfg", "pyvenv.cfg"},
    {"conda-meta", "conda-meta,condabin,ssl,compiler_compat,x86_64-conda-linux-gnu,"
                   "aarch64-conda-linux-gnu,etc/profile.d,etc/fonts,fonts"},
    {"Cellar", "Cellar,opt,Homebrew,etc/ca-certificates,etc/openssl@3,etc/ld.so.cache"},
    {"pkg/tool", "pkg,src,api,misc,go.env,VERSION"},
    {"release", "release,conf,jmods,jre"},
    {"bin/m2.conf", "boot,conf/logging"},
};

/* The same beside a version manager's shims. */
#define MANAGER_PARTS "bin,lib,libexec,installs,versions,version,plugins,rbenv.d,nodenv.d,goenv.d"

struct finder {
    struct plan *plan;
    struct strlist *paths;
    struct strlist seen;
};

static bool is_granted(const struct finder *finder, const char *real)
{
    vec_each (path, finder->paths) {
        if (path_below(real, *path))
            return true;
    }
    return grants_find(&finder->plan->grants, real, ACCESS_EXECUTE) != NULL;
}

/* An earlier command could have put a link there, to have its target granted. */
static bool is_commands(const struct plan *plan, const char *path)
{
    return grants_find(&plan->grants, path, ACCESS_WRITE) != NULL ||
           (plan->places.project != NULL && path_below(path, plan->places.project));
}

/* Gives the real name, and notes the links on the way; or NULL. */
static char *follow(const struct finder *finder, const char *path, mode_t *type)
{
    struct plan *plan = finder->plan;
    step_list steps = {0};
    struct resolved found = {0};
    struct error absent;
    AUTO_CLOSE int fd = resolve_path(path, &found, &steps, &absent);
    bool is_usable = fd >= 0 && !is_commands(plan, found.path);
    vec_each (step, &steps)
        is_usable &= !is_commands(plan, step->path);
    if (!is_usable) {
        steps_free(&steps);
        free(found.path);
        return NULL;
    }
    vec_each (step, &steps)
        vec_push(&plan->grants.steps, *step);
    free(steps.items);
    *type = found.type;
    return found.path;
}

static void grant(struct finder *finder, const char *real)
{
    const struct places *places = &finder->plan->places;
    if (!is_granted(finder, real) && !str_list_has("/tmp,/var/tmp,/dev/shm", ',', real) &&
        !(places->project != NULL && path_below(places->project, real)) && !places_holds_home(real))
        strlist_add(finder->paths, real);
}

static void grant_parts(struct finder *finder, const char *top, const char *parts)
{
    if (is_granted(finder, top))
        return;
    AUTO_STRLIST struct strlist names = {0};
    strlist_add_split(&names, parts, ',');
    vec_each (name, &names) {
        AUTO_FREE char *path = path_join(top, *name);
        mode_t type;
        AUTO_FREE char *real = follow(finder, path, &type);
        if (real != NULL && path_below(real, top))
            grant(finder, real);
    }
}

static bool has(const char *top, const char *name)
{
    AUTO_FREE char *path = path_join(top, name);
    return access(path, F_OK) == 0;
}

static void grant_installation(struct finder *finder, const char *top)
{
    /* The share of these is the user's data, and the lib of a checkout is somebody's source. */
    if (str_equal(path_base(top), ".local") || places_holds_home(top) ||
        (has(top, ".git") && !has(top, "Cellar")))
        return;
    for (size_t i = 0; i < COUNT_OF(installations); i++) {
        if (installations[i].mark == NULL || has(top, installations[i].mark))
            grant_parts(finder, top, installations[i].parts);
    }
}

/* The profiles move XDG_DATA_HOME, below which mise would look. */
static void grant_manager(struct finder *finder, const char *top)
{
    const char *name = path_base(top);
    grant_parts(finder, top, MANAGER_PARTS);
    if (strstr(name, "mise") != NULL || str_equal(top, getenv("MISE_DATA_DIR") ?: ""))
        strlist_adopt(&finder->plan->variables, str_format("MISE_DATA_DIR=%s", top));
    if (strstr(name, "asdf") != NULL || str_equal(top, getenv("ASDF_DATA_DIR") ?: ""))
        strlist_adopt(&finder->plan->variables, str_format("ASDF_DATA_DIR=%s", top));
}

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & 0111) != 0;
}

/* A directory that is not made for programs can hold anything beside them. */
static void grant_programs(struct finder *finder, const char *directory)
{
    AUTO_STRLIST struct strlist names = {0};
    AUTO_STRLIST struct strlist programs = {0};
    struct error unreadable;
    if (directory_list(AT_FDCWD, directory, &names, &unreadable) < 0)
        return;
    vec_each (name, &names) {
        AUTO_FREE char *path = path_join(directory, *name);
        mode_t type;
        char *real = is_program(path) ? follow(finder, path, &type) : NULL;
        if (real != NULL)
            strlist_adopt(&programs, real);
    }
    if (programs.count > MOST_SINGLE_PROGRAMS)
        grant(finder, directory);
    vec_each (program, &programs)
        grant(finder, *program);
}

static void grant_directory(struct finder *finder, const char *real)
{
    AUTO_FREE char *top = path_parent(real);
    const char *name = path_base(real);
    const char *modules = strstr(real, "/node_modules/");
    if (modules != NULL) {
        AUTO_FREE char *packages = str_format("%.*s/node_modules", (int)(modules - real), real);
        grant(finder, packages);
    } else if (str_list_has(PROGRAM_FOLDERS, ',', name)) {
        grant(finder, real);
        (str_equal(name, "shims") ? grant_manager : grant_installation)(finder, top);
    } else if (str_after(real, "/opt/") || str_equal(real, program_directory()) ||
               strstr(real, "/installs/") != NULL) {
        /* A program that was unpacked with its files around it. */
        grant(finder, real);
    } else {
        grant_programs(finder, real);
    }
}

/* Many links may name one program, as rustup's do. */
static void replace_by_targets(struct strlist *links, const char *directory)
{
    vec_each (link, links) {
        char target[PATH_MAX];
        const ssize_t length = readlink(*link, target, sizeof(target) - 1);
        if (length <= 0)
            continue;
        target[length] = '\0';
        free(*link);
        *link = path_join(directory, target);
    }
    strlist_sort(links);
}

static void grant_link_targets(struct finder *finder, const char *directory)
{
    AUTO_STRLIST struct strlist links = {0};
    AUTO_STRLIST struct strlist directories = {0};
    struct error unreadable;
    if (listing_links(directory, &links, &directories, &unreadable) < 0)
        return;
    /* Otherwise the view needs a copy of each link. */
    if (is_granted(finder, directory))
        replace_by_targets(&links, directory);
    vec_each (link, &links) {
        mode_t type;
        AUTO_FREE char *real = follow(finder, *link, &type);
        if (real == NULL || is_granted(finder, real) || !is_program(real))
            continue;
        AUTO_FREE char *parent = path_parent(real);
        if (str_list_has(PROGRAM_FOLDERS, ',', path_base(parent)) || str_after(parent, "/opt/") ||
            strstr(real, "/node_modules/") != NULL)
            grant_directory(finder, parent);
        grant(finder, real);
    }
}

void toolchains_find(struct plan *plan, struct strlist *paths)
{
    struct finder finder = {.plan = plan, .paths = paths};
    AUTO_STRLIST struct strlist entries = {0};
    strlist_add_split(&entries, getenv("PATH"), ':');
    vec_each (entry, &entries) {
        mode_t type = 0;
        AUTO_FREE char *real = **entry == '/' && !str_list_has(SYSTEM_FOLDERS, ',', *entry)
                                   ? follow(&finder, *entry, &type)
                                   : NULL;
        if (real == NULL || !S_ISDIR(type) || strlist_has(&finder.seen, real) ||
            str_list_has(SYSTEM_FOLDERS, ',', real))
            continue;
        strlist_add(&finder.seen, real);
        if (!is_granted(&finder, real) || str_equal(path_base(real), "shims"))
            grant_directory(&finder, real);
        grant_link_targets(&finder, real);
    }
    strlist_free(&finder.seen);
}
