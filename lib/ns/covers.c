#include "ns/covers.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "ns/host_file.h"

static bool needs_cover_in(const struct view *view, const struct guard *guard,
                           const struct mount *entry)
{
    if (!mount_is_hosts(entry) || guard->kind == GUARD_HIDE)
        return mount_is_hosts(entry);
    /* What is changed in a copy is judged when it is applied. */
    const enum guard_role role = view->guards.patterns.items[guard->pattern].role;
    if (entry->kind == MOUNT_COPY)
        return role == ROLE_OWN;
    return entry->writable || role == ROLE_SETTINGS;
}

bool covers_are_needed(const struct view *view, const struct guard *guard)
{
    if (needs_cover_in(view, guard, mounts_find(&view->plan->mounts, guard->path)))
        return true;
    vec_each (entry, &view->plan->mounts) {
        if (path_below(entry->path, guard->path) && needs_cover_in(view, guard, entry))
            return true;
    }
    return false;
}

struct cover *covers_find(const struct covers *covers, const char *path)
{
    struct cover *innermost = NULL;
    vec_each (cover, &covers->list) {
        if (path_below(path, (*cover)->path) &&
            (innermost == NULL || path_below((*cover)->path, innermost->path)))
            innermost = *cover;
    }
    return innermost;
}

struct cover *covers_at(const struct covers *covers, const char *path)
{
    struct cover *cover = covers_find(covers, path);
    return cover != NULL && str_equal(cover->path, path) ? cover : NULL;
}

char *covers_store(struct covers *covers, const struct version *version)
{
    AUTO_FREE char *name = str_format("%u", ++covers->serial);
    const int store = covers->view->store;
    const int made = S_ISDIR(version->mode) ? mkdirat(store, name, version->mode & ACCESSPERMS)
                                            : version_replace(store, name, version);
    return made < 0 ? NULL : str_copy(name);
}

static int open_in(int root, const char *path)
{
    return open_resolving(root, *path ? path : ".", O_PATH | O_NOFOLLOW,
                          RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
}

static uint64_t mount_of(int fd, bool *is_root)
{
    struct statx status = {0};
    if (fd >= 0)
        statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &status);
    *is_root = (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
    return status.stx_mnt_id;
}

static int clone_mounts(int from, bool read_only)
{
    const unsigned flags = AT_EMPTY_PATH | AT_RECURSIVE;
    struct mount_attr change = {.attr_set = MOUNT_ATTR_RDONLY};
    AUTO_CLOSE int tree =
        from < 0 ? -1 : open_tree(from, "", flags | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (tree < 0 || (read_only && mount_setattr(tree, "", flags, &change, sizeof(change)) < 0))
        return -1;
    return fd_take(&tree);
}

static int attach(int tree, int target)
{
    if (tree < 0 || target < 0)
        return -1;
    return move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

/* The protected directory that a hole is in. */
static struct cover *cover_around(const struct covers *covers, const struct cover *cover)
{
    AUTO_FREE char *parent = path_parent(cover->path);
    return covers_find(covers, parent);
}

static int open_source(const struct covers *covers, const struct cover *cover, int target)
{
    if (cover->kind == COVER_HOLE) {
        const struct cover *around = cover_around(covers, cover);
        errno = ENOENT;
        return around ? open_in(around->under, path_below(cover->path, around->path)) : -1;
    }
    if (cover->source == NULL)
        return fcntl(target, F_DUPFD_CLOEXEC, 0);
    const bool is_overlay = cover->kind == COVER_PROTECTED && S_ISDIR(cover->type);
    AUTO_FREE char *name = path_join(cover->source, is_overlay ? "merged" : "");
    return open_in(covers->view->store, name);
}

static bool is_read_only(const struct covers *covers, const struct cover *cover)
{
    const struct mount *entry = mounts_find(&covers->view->plan->mounts, cover->path);
    return cover->kind == COVER_HIDDEN || (cover->kind == COVER_PROTECTED && !cover->source) ||
           entry == NULL || !entry->writable;
}

/* Gives the new mount. */
static int mount_on(const struct covers *covers, const struct cover *cover, int target)
{
    AUTO_CLOSE int source = target < 0 ? -1 : open_source(covers, cover, target);
    AUTO_CLOSE int tree = clone_mounts(source, is_read_only(covers, cover));
    return attach(tree, target) < 0 ? -1 : fd_take(&tree);
}

int cover_lay(struct covers *covers, struct cover *cover)
{
    AUTO_CLOSE int target = open_in(covers->view->root, cover->path);
    const int fd = mount_on(covers, cover, target);
    if (fd < 0)
        return -1;
    bool is_root;
    cleanup_close(&cover->fd);
    cover->fd = fd;
    cover->mount = mount_of(fd, &is_root);
    if (cover->kind == COVER_PROTECTED && S_ISDIR(cover->type) && cover->source == NULL) {
        cleanup_close(&cover->under);
        cover->under = fd_take(&target);
    }
    return 0;
}

struct cover *covers_add(struct covers *covers, const char *path, enum cover_kind kind, mode_t type,
                         char *source)
{
    struct cover *cover = mem_alloc(sizeof(*cover));
    *cover = (struct cover){str_copy(path), kind, type, .fd = -1, .under = -1};
    cover->source = source;
    vec_push(&covers->list, cover);
    if (cover_lay(covers, cover) == 0)
        return cover;
    const int code = errno;
    covers_remove(covers, cover, false);
    errno = code;
    return NULL;
}

static void unmount_all(const struct covers *covers, const char *path)
{
    const struct mount *entry = mounts_find(&covers->view->plan->mounts, path);
    for (bool is_root = entry == NULL || !str_equal(entry->path, path); is_root;) {
        AUTO_CLOSE int top = open_in(covers->view->root, path);
        AUTO_FREE char *link = str_format("self/fd/%d", top);
        mount_of(top, &is_root);
        is_root = is_root && umount2(link, MNT_DETACH) == 0;
    }
}

void covers_remove(struct covers *covers, struct cover *cover, bool unmount)
{
    if (unmount)
        unmount_all(covers, cover->path);
    size_t kept = 0;
    vec_each (other, &covers->list) {
        if (*other != cover)
            covers->list.items[kept++] = *other;
    }
    covers->list.count = kept;
    vec_each (file, &cover->files) {
        free(file->name);
        version_free(&file->seen);
        version_free(&file->host);
        version_free(&file->made);
    }
    /* A stand-in is the cover's alone, and a long run makes one for every lock. */
    if (cover->source != NULL && cover->kind != COVER_HIDDEN && !S_ISDIR(cover->type))
        unlinkat(covers->view->store, cover->source, 0);
    cleanup_close(&cover->fd);
    cleanup_close(&cover->under);
    free(cover->files.items);
    free(cover->source);
    free(cover->path);
    free(cover);
}

static bool is_on_top(const struct covers *covers, const struct cover *cover, const char *path)
{
    bool is_root;
    AUTO_CLOSE int top = open_in(covers->view->root, path);
    return top >= 0 && mount_of(top, &is_root) == cover->mount && is_root;
}

bool cover_locate(const struct covers *covers, struct cover *cover)
{
    if (is_on_top(covers, cover, cover->path))
        return true;
    char path[PATH_MAX] = "";
    AUTO_FREE char *link = str_format("self/fd/%d", cover->fd);
    if (readlink(link, path, sizeof(path) - 1) <= 0 || !is_on_top(covers, cover, path))
        return false;
    free(cover->path);
    cover->path = str_copy(path);
    return true;
}

static int mount_overlay(const struct covers *covers, const struct cover *cover, const char *name)
{
    struct stat status;
    AUTO_CLOSE int layers = open_in(covers->view->store, name);
    if (layers < 0 || fstat(cover->under, &status) < 0 || mkdirat(layers, "work", 0700) < 0 ||
        mkdirat(layers, "merged", 0700) < 0 || mkdirat(layers, "upper", 0700) < 0 ||
        fchmodat(layers, "upper", status.st_mode & ALLPERMS, 0) < 0)
        return -1;
    AUTO_FREE char *merged = str_format("self/fd/%d/merged", layers);
    AUTO_FREE char *options = str_format(
        "lowerdir=self/fd/%d,upperdir=self/fd/%d/upper,workdir=self/fd/%d/work,userxattr,xino=off",
        cover->under, layers, layers);
    if (mount("overlay", merged, "overlay", MS_NOSUID | MS_NODEV, options) < 0)
        return -1;
    return open_in(layers, "merged");
}

/* Mounting a directory again makes copies of the mounts below it, and those are now on top. */
static void adopt_copies(const struct covers *covers, const struct cover *outer)
{
    vec_each (inner, &covers->list) {
        if (*inner == outer || !path_below((*inner)->path, outer->path))
            continue;
        bool is_root;
        AUTO_CLOSE int top = open_in(covers->view->root, (*inner)->path);
        const uint64_t mount = mount_of(top, &is_root);
        if (!is_root)
            continue;
        cleanup_close(&(*inner)->fd);
        (*inner)->fd = fd_take(&top);
        (*inner)->mount = mount;
    }
}

int cover_overlay(struct covers *covers, struct cover *cover)
{
    if (cover->source != NULL)
        return 0;
    AUTO_FREE char *name = covers_store(covers, &(struct version){S_IFDIR | S_IRWXU});
    AUTO_CLOSE int merged = name ? mount_overlay(covers, cover, name) : -1;
    if (merged < 0)
        return -1;
    /* An overlay shows no mounts, so those below go on it before the command can see it. */
    vec_each (inner, &covers->list) {
        if (*inner == cover || cover_around(covers, *inner) != cover)
            continue;
        AUTO_CLOSE int tree = clone_mounts((*inner)->fd, false);
        AUTO_CLOSE int target = open_in(merged, path_below((*inner)->path, cover->path));
        if (attach(tree, target) < 0)
            return -1;
    }
    cover->source = str_copy(name);
    if (cover_lay(covers, cover) == 0) {
        adopt_copies(covers, cover);
        return 0;
    }
    cleanup_free(&cover->source);
    cover->source = NULL;
    return -1;
}

void cover_refresh(const struct cover *cover)
{
    /* Reconfiguring a file system drops the names that it remembers. */
    AUTO_CLOSE int context = fspick(cover->fd, "", FSPICK_EMPTY_PATH | FSPICK_CLOEXEC);
    if (context >= 0)
        fsconfig(context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0);
}

struct cover *covers_open_hole(struct covers *covers, struct cover *around, const char *path)
{
    /* A later overlay would bury the hole's mounts, and what they are on could not be removed. */
    if (cover_overlay(covers, around) == 0)
        cover_refresh(around);
    return covers_add(covers, path, COVER_HOLE, S_IFDIR, NULL);
}
