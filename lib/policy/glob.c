#include "policy/glob.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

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
    size_t length = 0;
    for (; *glob != '\0' && strchr("*?[", *glob) == NULL; glob++) {
        if (*glob == '/' && glob[strspn(glob, "/")] != '\0')
            length = directory.length;
        glob += *glob == '\\' && glob[1] != '\0';
        text_add_n(&directory, glob, 1);
    }
    text_truncate(&directory, length ? length : 1);
    return text_take(&directory);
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

struct search {
    struct listings *listings;
    struct strlist *paths;
    struct error *error;
};

static int look_at(const struct search *search, const char *directory, const char *rest)
{
    AUTO_FREE char *path = path_join(directory, rest + strspn(rest, "/"));
    struct stat status;
    if (lstat(path, &status) < 0)
        return listing_out_of_reach(path) ? 0
                                          : fail_errno(search->error, "cannot look at %s", path);
    AUTO_TEXT struct text tidy = {0};
    for (const char *next = path;;) {
        AUTO_FREE char *component = next_component(&next);
        if (component == NULL)
            break;
        text_addf(&tidy, "/%s", component);
    }
    strlist_add(search->paths, tidy.length ? tidy.data : "/");
    return 0;
}

static int descend(const struct search *search, const char *directory, const char *glob)
{
    if (strpbrk(glob, "*?[\\") == NULL)
        return look_at(search, directory, glob);
    const char *rest = glob;
    AUTO_FREE char *pattern = next_component(&rest);
    if (make_literal(pattern)) {
        AUTO_FREE char *path = path_join(directory, pattern);
        return descend(search, path, rest);
    }

    const bool last = rest[strspn(rest, "/")] == '\0';
    const bool any_depth = !last && str_equal(pattern, "**");
    const struct listing *listing =
        listings_get(search->listings, directory, !last || *pattern == '.', search->error);
    if (listing == NULL)
        return -1;
    /* A wildcard goes through no link: what a link leads to has a name of its own. */
    vec_each (name, last ? &listing->names : &listing->directories) {
        AUTO_FREE char *path = fnmatch(pattern, *name, 0) == 0 ? path_join(directory, *name) : NULL;
        if (path != NULL && descend(search, path, any_depth ? glob : rest) < 0)
            return -1;
    }
    return any_depth ? descend(search, directory, rest) : 0;
}

int glob_find(const char *glob, struct listings *listings, struct strlist *paths,
              struct error *error)
{
    return descend(&(struct search){listings, paths, error}, "/", glob);
}
