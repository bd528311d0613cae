#include "base/walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/program.h"
#include "base/strlist.h"
#include "base/text.h"

struct level {
    DIR *stream;
    size_t path_length;
    /* For an exact walk: all the names, and how many have been visited. */
    struct strlist names;
    size_t visited;
};

struct walk {
    const struct walker *walker;
    struct text path;
    size_t root_length;
    size_t first_depth;
    VEC(struct level) levels;
};

static int leave(const struct walk *walk, struct error *error)
{
    return walk->walker->leave ? walk->walker->leave(walk->walker->context, error) : 0;
}

static bool is_at_root(const struct walk *walk)
{
    return walk->path.length == walk->root_length;
}

static int pass_over(const struct walk *walk, struct error *error)
{
    if (is_at_root(walk) || walk->walker->is_exact ||
        (errno != EACCES && errno != ENOENT && errno != ENOTDIR))
        return fail_errno(error, "cannot read %s", walk->path.data);
    if (errno == EACCES)
        report("warning: leaving out %s: %s", walk->path.data, strerror(errno));
    return 0;
}

static int visit(struct walk *walk, int directory, const char *name, struct error *error)
{
    const bool is_root = is_at_root(walk);
    struct walk_entry entry = {.directory = directory,
                               .name = name,
                               .path = walk->path.data,
                               .below = is_root ? "" : walk->path.data + walk->root_length + 1};
    entry.depth = walk->first_depth + walk->levels.count;
    if (!is_root && walk->walker->excludes &&
        walk->walker->excludes(walk->walker->context, entry.below))
        return 0;
    if (fstatat(directory, name, &entry.status, is_root ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
        return pass_over(walk, error);
    int verdict = walk->walker->visit(walk->walker->context, &entry, error);
    if (verdict != 0 || !S_ISDIR(entry.status.st_mode))
        return verdict;

    AUTO_CLOSE int fd =
        openat(directory, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (is_root ? 0 : O_NOFOLLOW));
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (stream == NULL)
        return pass_over(walk, error) < 0 ? -1 : leave(walk, error);
    fd_take(&fd);
    vec_push(&walk->levels, (struct level){.stream = stream, .path_length = walk->path.length});
    return 0;
}

/* NULL at the end, with errno 0, or after a failure. */
static const char *read_name(DIR *stream)
{
    const struct dirent *next;
    do {
        errno = 0;
        next = readdir(stream);
    } while (next != NULL && (str_equal(next->d_name, ".") || str_equal(next->d_name, "..")));
    return next ? next->d_name : NULL;
}

static const char *next_sorted_name(struct level *level)
{
    if (level->visited == 0) {
        for (const char *name; (name = read_name(level->stream)) != NULL;)
            strlist_add(&level->names, name);
        if (errno != 0)
            return NULL;
        strlist_sort(&level->names);
    }
    errno = 0;
    return level->visited < level->names.count ? level->names.items[level->visited++] : NULL;
}

static void level_close(struct level *level)
{
    closedir(level->stream);
    strlist_free(&level->names);
}

static int step(struct walk *walk, struct error *error)
{
    struct level *level = &walk->levels.items[walk->levels.count - 1];
    text_truncate(&walk->path, level->path_length);
    const char *name = walk->walker->is_exact ? next_sorted_name(level) : read_name(level->stream);
    if (name == NULL) {
        if (errno != 0)
            return fail_errno(error, "cannot read %s", walk->path.data);
        level_close(level);
        walk->levels.count--;
        return leave(walk, error);
    }
    text_add(&walk->path, "/");
    text_add(&walk->path, name);
    return visit(walk, dirfd(level->stream), name, error);
}

int walk_tree(const char *root, const struct walker *walker, struct error *error)
{
    return walk_part(root, "", AT_FDCWD, walker, error);
}

int walk_part(const char *root, const char *below, int directory, const struct walker *walker,
              struct error *error)
{
    struct walk walk = {.walker = walker, .root_length = strlen(root)};
    for (const char *next = below; *next != '\0'; next++)
        walk.first_depth += next == below || *next == '/';
    text_addf(&walk.path, "%s%s%s", root, *below ? "/" : "", below);
    int result = visit(&walk, directory, *below ? path_base(below) : root, error);
    while (result >= 0 && walk.levels.count > 0)
        result = step(&walk, error);
    vec_each (level, &walk.levels)
        level_close(level);
    free(walk.levels.items);
    text_free(&walk.path);
    return result < 0 ? -1 : 0;
}

char *walk_read_link(const struct walk_entry *entry, struct error *error)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(entry->directory, entry->name, target, sizeof(target));
    if (length >= 0)
        return str_copy_n(target, (size_t)length);
    error_set_errno(error, "cannot read the link %s", entry->path);
    return NULL;
}
