#include "ns/bind.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/file.h"

char *staged(const char *path)
{
    struct text text = {0};
    text_add(&text, STAGE_ROOT);
    text_add(&text, path);
    return text_take(&text);
}

/* For messages: the path as the command would see it. */
static const char *shown(const char *path)
{
    const char *inside = str_after(path, STAGE_ROOT);
    return inside && *inside == '/' ? inside : path;
}

static int open_exactly(const char *path)
{
    return open_resolving(AT_FDCWD, path, O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
}

int open_made(const char *path, size_t length)
{
    AUTO_FREE char *whole = str_copy_n(path, length);
    AUTO_CLOSE int directory = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    char *rest = NULL;
    for (const char *name = strtok_r(whole, "/", &rest); name != NULL && directory >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        AUTO_CLOSE int parent = fd_take(&directory);
        /* If that fails, so does the open, unless there is one already. */
        mkdirat(parent, name, 0755);
        directory = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return fd_take(&directory);
}

int mount_copy(const char *source, uint64_t attributes, struct error *error)
{
    const unsigned flags = AT_EMPTY_PATH | AT_RECURSIVE;
    AUTO_CLOSE int fd = open_exactly(source);
    AUTO_CLOSE int tree =
        fd < 0 ? -1 : open_tree(fd, "", flags | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    struct mount_attr change = {.attr_set = attributes};
    if (tree < 0 || (attributes && mount_setattr(tree, "", flags, &change, sizeof(change)) < 0))
        return fail_errno(error, "cannot bind %s", shown(source));
    return fd_take(&tree);
}

int mount_attach(int tree, const char *target, struct error *error)
{
    AUTO_CLOSE int fd = open_exactly(target);
    if (fd < 0 ||
        move_mount(tree, "", fd, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
        return fail_errno(error, "cannot mount on %s", shown(target));
    return 0;
}

int mount_bind(const char *source, const char *target, uint64_t attributes, struct error *error)
{
    AUTO_CLOSE int tree = mount_copy(source, attributes, error);
    return tree < 0 ? -1 : mount_attach(tree, target, error);
}

int mount_restrict(const char *path, uint64_t attributes, bool recursive, struct error *error)
{
    struct mount_attr change = {.attr_set = attributes};
    if (mount_setattr(AT_FDCWD, path, recursive ? AT_RECURSIVE : 0, &change, sizeof(change)) < 0)
        return fail_errno(error, "cannot make %s read-only", shown(path));
    return 0;
}
