#include "channel/walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/program.h"
#include "base/text.h"

struct level {
    DIR *stream;
    size_t path_length;
};

struct walk {
    const struct walker *walker;
    struct text path;
    size_t root_length;
    VEC(struct level) levels;
};

static int leave(const struct walk *walk, struct error *error)
{
    return walk->walker->leave ? walk->walker->leave(walk->walker->context, error) : 0;
}

static int pass_over(const struct walk *walk, struct error *error)
{
    if (errno == EACCES && walk->levels.count > 0)
        report("warning: leaving out %s: %s", walk->path.data, strerror(errno));
    else if (errno != ENOENT || walk->levels.count == 0)
        return fail_errno(error, "cannot read %s", walk->path.data);
    return 0;
}

static int visit(struct walk *walk, int directory, const char *name, struct error *error)
{
    bool is_root = walk->levels.count == 0;
    struct walk_entry entry = {directory, name, walk->path.data,
                               is_root ? "" : walk->path.data + walk->root_length + 1};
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
    vec_push(&walk->levels, (struct level){stream, walk->path.length});
    return 0;
}

static int step(struct walk *walk, struct error *error)
{
    struct level level = walk->levels.items[walk->levels.count - 1];
    text_truncate(&walk->path, level.path_length);
    errno = 0;
    const struct dirent *next = readdir(level.stream);
    if (next == NULL) {
        if (errno != 0)
            return fail_errno(error, "cannot read %s", walk->path.data);
        closedir(level.stream);
        walk->levels.count--;
        return leave(walk, error);
    }
    if (str_equal(next->d_name, ".") || str_equal(next->d_name, ".."))
        return 0;
    text_add(&walk->path, "/");
    text_add(&walk->path, next->d_name);
    return visit(walk, dirfd(level.stream), next->d_name, error);
}

int walk_tree(const char *root, const struct walker *walker, struct error *error)
{
    struct walk walk = {.walker = walker, .root_length = strlen(root)};
    text_add(&walk.path, root);
    int result = visit(&walk, AT_FDCWD, root, error);
    while (result >= 0 && walk.levels.count > 0)
        result = step(&walk, error);
    vec_each (level, &walk.levels)
        closedir(level->stream);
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
