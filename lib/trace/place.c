#include "trace/place.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

enum {
    MOST_LINKS = 40
};

struct walk {
    struct place *place;
    int root;
    /* Or else the mounts that it will have; may be NULL. */
    const mount_list *mounts;
    /* "" for the root. */
    struct text real;
    /* How many bytes of it are known to be inside; no more are once one component is not. */
    size_t inside;
    int links_left;
};

void place_free(struct place *place)
{
    vec_each (detour, &place->detours) {
        free(detour->path);
        free(detour->name);
    }
    free(place->detours.items);
    free(place->path);
    free(place->directory);
    *place = (struct place){0};
}

/* Where the host keeps what the view will show at this path, if that is elsewhere; or NULL. */
static char *source_of(const struct walk *walk, const char *path)
{
    const struct mount *holder = walk->mounts ? mounts_find(walk->mounts, path) : NULL;
    if (holder == NULL || holder->source == NULL)
        return NULL;
    struct stat status;
    char *source = path_join(holder->source, path_below(path, holder->path));
    /* What was written over a cache wins. */
    if (lstat(source, &status) == 0 && (holder->kind == MOUNT_HOME || lstat(path, &status) < 0))
        return source;
    free(source);
    return NULL;
}

static bool is_inside(const struct walk *walk, size_t length)
{
    if (walk->root >= 0)
        return walk->inside >= length;
    AUTO_FREE char *path = str_copy_n(text_string(&walk->real), length);
    AUTO_FREE char *source = length > 0 ? source_of(walk, path) : NULL;
    return source != NULL;
}

static void note_detour(struct walk *walk, const char *rest)
{
    const char *path = walk->real.data;
    vec_push(&walk->place->detours, (struct detour){.path = str_copy(path),
                                                    .name = str_format("%s%s", path, rest),
                                                    .inside = is_inside(walk, walk->real.length)});
}

static void cut(struct walk *walk, size_t length)
{
    text_truncate(&walk->real, length);
    if (walk->inside > length)
        walk->inside = length;
}

static size_t parent_length(const struct text *path)
{
    return path->length ? (size_t)(strrchr(path->data, '/') - path->data) : 0;
}

static int look(struct walk *walk, struct stat *status)
{
    const char *path = walk->real.length ? walk->real.data : "/.";
    if (walk->root >= 0 && is_inside(walk, parent_length(&walk->real)) &&
        fstatat(walk->root, path + 1, status, AT_SYMLINK_NOFOLLOW) == 0) {
        walk->inside = walk->real.length;
        return 0;
    }
    AUTO_FREE char *source = source_of(walk, path);
    return lstat(source ? source : path, status);
}

/* Gives what is left to walk once the link is replaced by what it says, or NULL. */
static char *follow_link(struct walk *walk, const char *rest)
{
    char target[PATH_MAX];
    const char *link = walk->real.data;
    AUTO_FREE char *source = source_of(walk, link);
    const ssize_t length = walk->root >= 0 && is_inside(walk, walk->real.length)
                               ? readlinkat(walk->root, link + 1, target, sizeof(target))
                               : readlink(source ? source : link, target, sizeof(target));
    if (length <= 0 || --walk->links_left < 0) {
        walk->place->obstacle = ELOOP;
        return NULL;
    }
    note_detour(walk, rest);
    cut(walk, *target == '/' ? 0 : parent_length(&walk->real));
    return str_format("%.*s%s", (int)length, target, rest);
}

static void mark_directory(struct walk *walk)
{
    const size_t length = parent_length(&walk->real);
    walk->place->directory = length ? str_copy_n(walk->real.data, length) : str_copy("/");
    walk->place->directory_inside = is_inside(walk, length);
}

/* Ends the walk at the component that was just added; `rest` is taken as it is written. */
static void stop_short(struct walk *walk, const char *rest, int obstacle)
{
    mark_directory(walk);
    const bool last = rest[strspn(rest, "/")] == '\0';
    walk->place->obstacle = last && obstacle == ENOENT ? 0 : obstacle;
    if (!last)
        text_add(&walk->real, rest);
}

static void walk_on(struct walk *walk, const char *rest, bool follow)
{
    struct place *place = walk->place;
    struct stat status = {0};
    while (*(rest += strspn(rest, "/")) != '\0') {
        const char *name = rest;
        const size_t length = strcspn(name, "/");
        rest += length;
        if (length <= 2 && strspn(name, ".") >= length) {
            if (length == 2 && walk->real.length > 0) {
                AUTO_FREE char *onward = str_format("/%s", name);
                note_detour(walk, onward);
                cut(walk, parent_length(&walk->real));
            }
            status.st_mode = 0;
            continue;
        }
        const bool in_proc = str_equal(text_string(&walk->real), "/proc");
        text_add(&walk->real, "/");
        text_add_n(&walk->real, name, length);
        if (in_proc) {
            stop_short(walk, rest, ENOENT);
            place->obstacle = 0;
            if (lstat(walk->real.data, &status) == 0 || walk->root >= 0)
                place->status.st_mode = S_ISDIR(status.st_mode) ? S_IFDIR : S_IFREG;
            return;
        }
        if (look(walk, &status) < 0) {
            stop_short(walk, rest, errno);
            return;
        }
        if (S_ISLNK(status.st_mode) && (follow || *rest != '\0')) {
            AUTO_FREE char *more = follow_link(walk, rest);
            if (more != NULL)
                walk_on(walk, more, follow);
            else
                mark_directory(walk);
            return;
        }
        if (*rest != '\0' && !S_ISDIR(status.st_mode)) {
            stop_short(walk, rest, ENOTDIR);
            return;
        }
    }
    if (status.st_mode != 0 || look(walk, &status) == 0)
        place->status = status;
    place->inside = is_inside(walk, walk->real.length);
    mark_directory(walk);
}

static void find(struct walk walk, const char *path, bool follow)
{
    *walk.place = (struct place){0};
    walk.links_left = MOST_LINKS;
    walk_on(&walk, path, follow);
    if (walk.real.length == 0)
        text_add(&walk.real, "/");
    walk.place->path = text_take(&walk.real);
}

void place_find(struct place *place, int root, const char *path, bool follow)
{
    find((struct walk){.place = place, .root = root}, path, follow);
}

void place_foresee(struct place *place, const mount_list *mounts, const char *path, bool follow)
{
    find((struct walk){.place = place, .root = -1, .mounts = mounts}, path, follow);
}
