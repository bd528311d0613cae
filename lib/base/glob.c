#include "base/glob.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

struct component {
    const char *start;
    size_t length;
};

/* Returns the next component, which is empty at the end, and moves past it. */
static struct component take_component(const char **rest)
{
    size_t length;
    for (;; *rest += length) {
        while (**rest == '/')
            ++*rest;
        length = (size_t)(strchrnul(*rest, '/') - *rest);
        if (length != 1 || **rest != '.')
            break;
    }
    *rest += length;
    return (struct component){*rest - length, length};
}

/* The same as a copy, or NULL at the end. */
static char *next_component(const char **rest)
{
    const struct component next = take_component(rest);
    return next.length ? str_copy_n(next.start, next.length) : NULL;
}

static bool component_matches(struct component pattern, struct component name)
{
    if (strcspn(pattern.start, "*?[\\/") >= pattern.length)
        return pattern.length == name.length && memcmp(pattern.start, name.start, name.length) == 0;
    AUTO_FREE char *glob = str_copy_n(pattern.start, pattern.length);
    AUTO_FREE char *string = str_copy_n(name.start, name.length);
    return fnmatch(glob, string, 0) == 0;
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
        const struct component pattern = take_component(&glob);
        if (pattern.length == 2 && str_after(pattern.start, "**")) {
            retry_glob = glob;
            retry_path = path;
            continue;
        }
        const struct component name = take_component(&path);
        if (name.length == 0)
            return pattern.length ? MAX(best, GLOB_ABOVE) : GLOB_MATCH;
        if (pattern.length > 0 && component_matches(pattern, name))
            continue;
        if (pattern.length == 0)
            best = GLOB_BELOW;
        if (retry_glob == NULL)
            return best;
        take_component(&retry_path);
        glob = retry_glob;
        path = retry_path;
    }
}

bool glob_spells_out(const char *glob, const char *path)
{
    /* Under a "**" everything is above a possible match, so that does not count. */
    for (const char *slash = glob; (slash = strchr(slash + 1, '/')) != NULL;) {
        AUTO_FREE char *start = str_copy_n(glob, (size_t)(slash - glob));
        if (!str_equal(path_base(start), "**") && glob_relate(start, path) == GLOB_MATCH)
            return true;
    }
    return false;
}

char *glob_directory(const char *glob)
{
    char *directory = mem_resize(NULL, strlen(glob) + 1, 1);
    size_t copied = 0;
    size_t length = 0;
    for (; *glob != '\0' && *glob != '*' && *glob != '?' && *glob != '['; glob++) {
        if (*glob == '/' && glob[strspn(glob, "/")] != '\0')
            length = copied;
        glob += *glob == '\\' && glob[1] != '\0';
        directory[copied++] = *glob;
    }
    directory[length ? length : MIN(copied, 1)] = '\0';
    return directory;
}

/* A start of a glob that has no wildcard: the length of the path that it names, and what follows.
 */
struct start {
    size_t length;
    const char *rest;
};

char *glob_make_real(const char *glob)
{
    AUTO_TEXT struct text path = {0};
    VEC(struct start) starts = {0};
    for (const char *next = glob;;) {
        AUTO_FREE char *component = next_component(&next);
        /* The last component stays, for it may be a link that is to be guarded itself. */
        if (component == NULL || !make_literal(component) ||
            (next[strspn(next, "/")] == '\0' && !str_equal(component, "..")))
            break;
        text_add(&path, "/");
        text_add(&path, component);
        vec_push(&starts, (struct start){path.length, next});
    }
    /* Longest first, since most or all of it exists. */
    struct resolved found = {0};
    const char *rest = glob;
    for (size_t i = starts.count; found.path == NULL && i-- > 0;) {
        struct error ignored;
        text_truncate(&path, starts.items[i].length);
        AUTO_CLOSE int fd = resolve_path(path.data, &found, NULL, &ignored);
        rest = fd < 0 ? glob : starts.items[i].rest;
    }
    free(starts.items);
    AUTO_FREE char *real = found.path ? found.path : str_copy("/");
    struct text whole = {0};
    glob_add_literal(&whole, str_equal(real, "/") && *rest != '\0' ? "" : real);
    text_add(&whole, rest);
    return text_take(&whole);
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
    const struct listing *listing = listings_get(search->listings, directory, search->error);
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

void glob_add_literal(struct text *glob, const char *path)
{
    while (*path != '\0') {
        size_t plain = strcspn(path, "*?[\\");
        text_add_n(glob, path, plain);
        path += plain;
        if (*path != '\0')
            text_add_n(glob, (char[]){'\\', *path++}, 2);
    }
}
