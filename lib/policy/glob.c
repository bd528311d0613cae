#include "policy/glob.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/expand.h"
#include "policy/resolve.h"

/* Returns the next component, or NULL at the end, and moves past it. */
static char *next_component(const char **rest)
{
    size_t length;
    for (;; *rest += length) {
        *rest += strspn(*rest, "/");
        length = strcspn(*rest, "/");
        if (length != 1 || **rest != '.')
            break;
    }
    *rest += length;
    return length ? str_copy_n(*rest - length, length) : NULL;
}

/* Removes the escapes and returns true, if the component has no wildcard. */
static bool make_literal(char *component)
{
    for (const char *c = component; *c != '\0'; c++) {
        if (*c == '\\' && c[1] != '\0')
            c++;
        else if (strchr("*?[", *c) != NULL)
            return false;
    }
    char *out = component;
    for (const char *c = component; *c != '\0'; c++) {
        c += *c == '\\' && c[1] != '\0';
        *out++ = *c;
    }
    *out = '\0';
    return true;
}

enum glob_relation glob_relate(const char *glob, const char *path)
{
    /* Where to go on if the last "**" has to take one more component. */
    const char *retry_glob = NULL;
    const char *retry_path = NULL;
    enum glob_relation best = GLOB_UNRELATED;
    for (;;) {
        AUTO_FREE char *pattern = next_component(&glob);
        if (pattern != NULL && str_equal(pattern, "**")) {
            retry_glob = glob;
            retry_path = path;
            continue;
        }
        AUTO_FREE char *name = next_component(&path);
        if (name == NULL)
            return pattern ? MAX(best, GLOB_ABOVE) : GLOB_MATCH;
        if (pattern != NULL && fnmatch(pattern, name, 0) == 0)
            continue;
        if (pattern == NULL)
            best = GLOB_BELOW;
        if (retry_glob == NULL)
            return best;
        free(next_component(&retry_path));
        glob = retry_glob;
        path = retry_path;
    }
}

char *glob_directory(const char *glob)
{
    struct text directory = {0};
    for (;;) {
        AUTO_FREE char *component = next_component(&glob);
        if (component == NULL || !make_literal(component) || glob[strspn(glob, "/")] == '\0')
            return directory.length ? text_take(&directory) : str_copy("/");
        text_add(&directory, "/");
        text_add(&directory, component);
    }
}

char *glob_make_real(const char *glob)
{
    AUTO_TEXT struct text prefix = {0};
    AUTO_FREE char *real = str_copy("/");
    const char *rest = glob;
    for (const char *next = glob;; rest = next) {
        AUTO_FREE char *component = next_component(&next);
        /* The last component stays, for it may be a link that is to be guarded itself. */
        if (component == NULL || !make_literal(component) ||
            (next[strspn(next, "/")] == '\0' && !str_equal(component, "..")))
            break;
        AUTO_FREE char *path = path_join(real, component);
        struct resolved found;
        struct error ignored;
        AUTO_CLOSE int fd = resolve_path(path, &found, NULL, &ignored);
        if (fd < 0)
            break;
        free(real);
        real = found.path;
    }
    glob_add_literal(&prefix, str_equal(real, "/") && *rest != '\0' ? "" : real);
    text_add(&prefix, rest);
    return text_take(&prefix);
}

static void listing_free(struct listing *listing)
{
    free(listing->path);
    strlist_free(&listing->names);
    strlist_free(&listing->directories);
}

void listing_cache_free(listing_cache *cache)
{
    vec_each (listing, cache)
        listing_free(listing);
    free(cache->items);
    *cache = (listing_cache){0};
}

/* Whether the command could find nothing at `path` either. It could chmod what its user owns. */
static bool out_of_reach(const char *path)
{
    int code = errno;
    bool out = code == ENOENT || code == ENOTDIR || code == ELOOP;
    AUTO_FREE char *ancestor = str_copy(path);
    struct stat status;
    for (bool more = code == EACCES; more; more = path_up(ancestor)) {
        if (stat(ancestor, &status) == 0) {
            out = status.st_uid != geteuid() && access(ancestor, X_OK) < 0;
            break;
        }
    }
    errno = code;
    return out;
}

static int read_listing(const char *path, struct listing *listing, struct error *error)
{
    *listing = (struct listing){.path = str_copy(path)};
    DIR *directory = opendir(path);
    if (directory == NULL)
        return out_of_reach(path) ? 0 : fail_errno(error, "cannot list %s", path);
    const struct dirent *entry;
    while (errno = 0, (entry = readdir(directory)) != NULL) {
        if (str_equal(entry->d_name, ".") || str_equal(entry->d_name, ".."))
            continue;
        strlist_add(&listing->names, entry->d_name);
        if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)
            strlist_add(&listing->directories, entry->d_name);
    }
    int result = errno == 0 ? 0 : fail_errno(error, "cannot list %s", path);
    closedir(directory);
    return result;
}

struct search {
    listing_cache *cache;
    struct strlist *paths;
    struct error *error;
};

static int descend(const struct search *search, const char *directory, const char *rest);

static int descend_listed(const struct search *search, const struct listing *listing,
                          const char *pattern, const char *from, const char *rest)
{
    bool any_depth = str_equal(pattern, "**");
    bool last = rest[strspn(rest, "/")] == '\0';
    /* A wildcard goes through no link: what a link leads to has a name of its own. */
    vec_each (name, last ? &listing->names : &listing->directories) {
        if (fnmatch(pattern, *name, 0) != 0)
            continue;
        AUTO_FREE char *path = path_join(listing->path, *name);
        if (descend(search, path, any_depth && !last ? from : rest) < 0)
            return -1;
    }
    return any_depth && !last ? descend(search, listing->path, rest) : 0;
}

static int descend(const struct search *search, const char *directory, const char *rest)
{
    enum {
        MOST_CACHED = 32
    };
    const char *from = rest;
    AUTO_FREE char *component = next_component(&rest);
    if (component == NULL) {
        struct stat status;
        if (lstat(directory, &status) == 0)
            strlist_add(search->paths, directory);
        else if (!out_of_reach(directory))
            return fail_errno(search->error, "cannot look at %s", directory);
        return 0;
    }
    if (make_literal(component)) {
        AUTO_FREE char *path = path_join(directory, component);
        return descend(search, path, rest);
    }

    vec_each (cached, search->cache) {
        if (str_equal(cached->path, directory)) {
            /* A copy, because the cache may move as it grows. */
            struct listing listing = *cached;
            return descend_listed(search, &listing, component, from, rest);
        }
    }
    struct listing listing;
    int result = read_listing(directory, &listing, search->error);
    bool keep = result == 0 && search->cache->count < MOST_CACHED;
    if (keep)
        vec_push(search->cache, listing);
    if (result == 0)
        result = descend_listed(search, &listing, component, from, rest);
    if (!keep)
        listing_free(&listing);
    return result;
}

int glob_find(const char *glob, listing_cache *cache, struct strlist *paths, struct error *error)
{
    return descend(&(struct search){cache, paths, error}, "/", glob);
}
