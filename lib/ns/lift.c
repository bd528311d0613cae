#include "ns/lift.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "ns/caller.h"
#include "ns/host_file.h"

bool lift_is_needed(const struct view *view)
{
    return view->plan->places.image != NULL || (view->plan->copied != NULL && view->clone == NULL);
}

/* The overlay that has this path, or NULL. */
static const struct mount *overlay_of(const struct view *view, const char *path)
{
    const struct mount *entry = path ? mounts_find(&view->plan->mounts, path) : NULL;
    const bool is_overlay = entry != NULL && (entry->kind == MOUNT_IMAGE ||
                                              (entry->kind == MOUNT_COPY && view->clone == NULL));
    return is_overlay ? entry : NULL;
}

static int look(int parent, const char *path, struct stat *status)
{
    AUTO_CLOSE int directory = host_parent(parent, path, false);
    return directory < 0 ? -1 : fstatat(directory, path_base(path), status, AT_SYMLINK_NOFOLLOW);
}

/* Linking a file copies it up, with its times and attributes. */
static int mirror_entry(int parent, const char *from, const char *to)
{
    struct stat status;
    AUTO_CLOSE int source = host_parent(parent, from, false);
    AUTO_CLOSE int target = host_parent(parent, to, false);
    if (source < 0 || target < 0 ||
        fstatat(source, path_base(from), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    return S_ISDIR(status.st_mode) ? mkdirat(target, path_base(to), S_IRWXU)
                                   : linkat(source, path_base(from), target, path_base(to), 0);
}

static void copy_attributes(int parent, const char *from, const char *to)
{
    struct stat status;
    AUTO_CLOSE int target = host_parent(parent, to, false);
    if (target < 0 || look(parent, from, &status) < 0 || !S_ISDIR(status.st_mode))
        return;
    (void)!fchmodat(target, path_base(to), status.st_mode & ALLPERMS, AT_SYMLINK_NOFOLLOW);
    utimensat(target, path_base(to), (struct timespec[]){status.st_atim, status.st_mtim},
              AT_SYMLINK_NOFOLLOW);
}

static int remove_all(int parent, const struct strlist *paths)
{
    for (size_t i = paths->count; i-- > 0;) {
        if (host_remove(parent, paths->items[i], false) < 0 &&
            (errno != EISDIR || host_remove(parent, paths->items[i], true) < 0))
            return -1;
    }
    return 0;
}

/* Builds the directory anew beside itself. The old one stays whole until the new one is. */
static void lift(int parent, const char *name, const char *spare)
{
    AUTO_STRLIST struct strlist old = {0};
    AUTO_STRLIST struct strlist new = {0};
    strlist_add(&old, name);
    host_list(parent, name, SIZE_MAX, &old);
    vec_each (path, &old) {
        AUTO_FREE char *copy = path_join(spare, path_below(*path, name));
        if (mirror_entry(parent, *path, copy) < 0) {
            remove_all(parent, &new);
            return;
        }
        strlist_add(&new, copy);
    }
    for (size_t i = new.count; i-- > 0;)
        copy_attributes(parent, old.items[i], new.items[i]);
    if (remove_all(parent, &old) == 0 && renameat(parent, spare, parent, name) == 0)
        return;
    /* Something was put there meanwhile. */
    for (size_t i = 0; i < new.count; i++)
        mirror_entry(parent, new.items[i], old.items[i]);
    remove_all(parent, &new);
}

static bool holds_mount(const struct covers *covers, const char *path)
{
    vec_each (entry, &covers->view->plan->mounts) {
        if (path_below(entry->path, path))
            return true;
    }
    vec_each (cover, &covers->list) {
        if (path_below((*cover)->path, path))
            return true;
    }
    return false;
}

static void lift_if_lower(const struct covers *covers, const char *path)
{
    if (host_type(path) != S_IFDIR || holds_mount(covers, path))
        return;
    AUTO_CLOSE int parent = host_parent(covers->view->root, path + 1, false);
    const char *name = path_base(path), *spare = ".cordon-moving";
    if (parent < 0)
        return;
    if (renameat2(parent, name, parent, spare, RENAME_NOREPLACE) == 0)
        renameat(parent, spare, parent, name);
    else if (errno == EXDEV)
        lift(parent, name, spare);
}

int lift_prepare(const struct covers *covers, const struct write_call *call)
{
    const struct mount *overlay = overlay_of(covers->view, call->path);
    if (overlay == NULL || overlay != overlay_of(covers->view, call->source))
        return 0;
    /* Copying up changes the inode, which `git clone` takes for an attack. Refused, it copies. */
    if (call->kind == CALL_LINK)
        return host_type(call->source) == S_IFREG && caller_is_git(call->thread) ? EXDEV : 0;
    if (call->kind != CALL_RENAME || path_below(call->path, call->source))
        return 0;
    lift_if_lower(covers, call->source);
    if (call->flags & RENAME_EXCHANGE)
        lift_if_lower(covers, call->path);
    return 0;
}
