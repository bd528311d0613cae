#include "image/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/first_names.h"
#include "base/path.h"
#include "image/directory.h"
#include "image/unpack.h"

enum {
    LINKS_MOST = 40
};

struct reading {
    struct image *image;
    struct layer *layer;
    /* Absolute and tidy, both as they were given and with the image's links followed. */
    struct strlist left_out;
    /* Absolute. After a failure, the path at fault. */
    struct text path;
    struct first_names links;
    char names[XATTR_LIST_MAX];
    char buffer[2 * XATTR_SIZE_MAX];
};

static const struct node *child_of(const struct node *directory, const char *name)
{
    return directory != NULL && S_ISDIR(directory->mode) ? directory_get(directory, name) : NULL;
}

/* What the tree has at a tidy path, without following a link. */
static const struct node *node_at(const struct image *image, const char *path)
{
    AUTO_STRLIST struct strlist names = {0};
    strlist_add_split(&names, path, '/');
    const struct node *node = image->root;
    vec_each (name, &names)
        node = child_of(node, *name);
    return node;
}

/* Appends `path` to the tidy path `result`, following at most `*links` of the image's links. */
static void follow(const struct image *image, const char *path, int *links, struct text *result)
{
    AUTO_STRLIST struct strlist names = {0};
    strlist_add_split(&names, path, '/');
    if (*path == '/')
        text_truncate(result, 0);
    vec_each (name, &names) {
        const size_t length = result->length;
        if (str_equal(*name, "..") && length > 0)
            text_truncate(result, (size_t)(strrchr(result->data, '/') - result->data));
        if (str_equal(*name, ".") || str_equal(*name, ".."))
            continue;
        text_addf(result, "/%s", *name);
        const struct node *node = node_at(image, result->data);
        if (node != NULL && S_ISLNK(node->mode) && (*links)-- > 0) {
            text_truncate(result, length);
            follow(image, node->target, links, result);
        }
    }
}

static void leave_out(struct reading *reading, const char *path, int links)
{
    AUTO_TEXT struct text tidy = {0};
    follow(reading->image, path, &links, &tidy);
    strlist_add(&reading->left_out, tidy.length > 0 ? tidy.data : "/");
}

static bool is_left_out(const struct reading *reading)
{
    vec_each (path, &reading->left_out) {
        if (path_below(reading->path.data, *path) != NULL)
            return true;
    }
    return false;
}

/* Whether a path that is left out lies below this one; with `in_base`, one that the image has. */
static bool is_above_left_out(const struct reading *reading, bool in_base)
{
    vec_each (path, &reading->left_out) {
        if (path_below(*path, reading->path.data) != NULL &&
            (!in_base || node_at(reading->image, *path) != NULL))
            return true;
    }
    return false;
}

static void delete_children(struct reading *reading, const struct node *base);

static void delete_node(struct reading *reading, const struct node *base)
{
    if (base == NULL || is_left_out(reading))
        return;
    if (is_above_left_out(reading, true)) {
        delete_children(reading, base);
        return;
    }
    const char *path = image_copy(reading->image, reading->path.data + 1, reading->path.length - 1);
    vec_push(reading->layer, (struct layer_entry){NAME_WHITEOUT, path});
}

/* An opaque marker would take what is left out with it, so each name gets a whiteout. */
static void delete_children(struct reading *reading, const struct node *base)
{
    if (base == NULL || !S_ISDIR(base->mode))
        return;
    struct name_list names = {0};
    directory_names(base, &names);
    const size_t length = reading->path.length;
    vec_each (name, &names) {
        text_addf(&reading->path, "/%s", (*name)->text);
        delete_node(reading, (*name)->node);
        text_truncate(&reading->path, length);
    }
    free(names.items);
}

static void describe(struct node *node, const struct stat *status, const struct node *base)
{
    node->mode = status->st_mode;
    node->modified = status->st_mtim;
    if (base == NULL)
        return;
    node->uid = base->uid;
    node->gid = base->gid;
    if ((base->mode & S_IFMT) != (node->mode & S_IFMT))
        return;
    if (directory_mode_of(base) == (node->mode & ALLPERMS))
        node->mode = base->mode;
    /* A file that has been written loses its capabilities, as it would on any file system. */
    if (S_ISDIR(node->mode) ||
        (base->size == (uint64_t)status->st_size && base->modified.tv_sec == status->st_mtime))
        node->attributes = base->attributes;
}

static bool has_attribute(const struct node *node, const char *name)
{
    for (const struct attribute *item = node->attributes; item != NULL; item = item->next) {
        if (str_equal(item->name, name))
            return true;
    }
    return false;
}

/* Other namespaces hold the host's labels, or mean something only to its users. */
static int read_attributes(struct reading *reading, int fd, struct node *node, struct error *error)
{
    const ssize_t total = flistxattr(fd, reading->names, sizeof(reading->names));
    if (total < 0)
        return errno == ENOTSUP ? 0 : fail_errno(error, "cannot read its attributes");
    for (const char *key = reading->names; key < reading->names + total; key += strlen(key) + 1) {
        if (!str_after(key, "user.") || str_after(key, "user.overlay.") || has_attribute(node, key))
            continue;
        const ssize_t length = fgetxattr(fd, key, reading->buffer, XATTR_SIZE_MAX);
        if (length < 0)
            return fail_errno(error, "cannot read its attributes");
        node_add_attribute(reading->image, node, key, reading->buffer, (size_t)length);
    }
    return 0;
}

/* `fd` is open if this is a file or a directory. */
struct found {
    int directory;
    const char *name;
    struct stat status;
    int fd;
    const struct node *base;
};

static int read_children(struct reading *reading, int fd, const struct node *base,
                         struct error *error);

static int read_directory(struct reading *reading, const struct found *found, struct error *error)
{
    const size_t count = reading->layer->count;
    char opaque = 0;
    if (fgetxattr(found->fd, "user.overlay.opaque", &opaque, 1) == 1 && opaque == 'y')
        delete_children(reading, found->base);
    if (read_children(reading, found->fd, found->base, error) < 0)
        return -1;
    /* It was made only to lead to a mount point, such as the workspace. */
    if (found->base == NULL && reading->layer->count == count && is_above_left_out(reading, false))
        reading->layer->count--;
    return 0;
}

static int read_found(struct reading *reading, const struct found *found, struct error *error)
{
    const mode_t mode = found->status.st_mode;
    if ((S_ISCHR(mode) && found->status.st_rdev == 0) ||
        (S_ISREG(mode) && found->status.st_size == 0 &&
         fgetxattr(found->fd, "user.overlay.whiteout", NULL, 0) >= 0) ||
        (!S_ISDIR(mode) && is_above_left_out(reading, true)) || S_ISSOCK(mode)) {
        delete_node(reading, found->base);
        return 0;
    }
    if (S_ISCHR(mode) || S_ISBLK(mode))
        return fail(error, "a device cannot be saved");
    if (str_after(found->name, WHITEOUT_PREFIX))
        return fail(error, "an image cannot hold a name that starts with " WHITEOUT_PREFIX
                           "; remove it before saving");
    const char *path = reading->path.data + 1;
    const char *link = first_names_meet(&reading->links, &found->status, path);
    struct node *node;
    if (layer_add(reading->image, reading->layer, path, link, &node, error) < 0)
        return -1;
    if (node == NULL)
        return 0;
    describe(node, &found->status, found->base);
    if (found->fd >= 0 && read_attributes(reading, found->fd, node, error) < 0)
        return -1;
    if (S_ISDIR(mode))
        return read_directory(reading, found, error);
    if (S_ISREG(mode)) {
        node->size = (uint64_t)found->status.st_size;
        if (node->size > FILE_SIZE_MOST)
            return fail(error, "it is too large for ext4");
        return unpack_file(reading->image, found->fd, node, error);
    }
    if (S_ISLNK(mode)) {
        const ssize_t length =
            readlinkat(found->directory, found->name, reading->buffer, PATH_MAX - 1);
        if (length <= 0)
            return fail_errno(error, "cannot read");
        node->size = (uint64_t)length;
        node->target = image_copy(reading->image, reading->buffer, node->size);
    }
    return 0;
}

static int read_entry(struct reading *reading, struct found *found, struct error *error)
{
    if (fstatat(found->directory, found->name, &found->status, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(error, "cannot read");
    const mode_t mode = found->status.st_mode;
    if (!S_ISREG(mode) && !S_ISDIR(mode))
        return read_found(reading, found, error);
    const mode_t needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    const bool loosened =
        (mode & needed) != needed && fchmodat(found->directory, found->name,
                                              (mode & ALLPERMS) | needed, AT_SYMLINK_NOFOLLOW) == 0;
    AUTO_CLOSE int fd =
        openat(found->directory, found->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot read");
    found->fd = fd;
    const int result = read_found(reading, found, error);
    if (loosened)
        fchmod(fd, mode & ALLPERMS);
    return result;
}

static int read_children(struct reading *reading, int fd, const struct node *base,
                         struct error *error)
{
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(fd, ".", &names, error) < 0)
        return fail_errno(error, "cannot list");
    strlist_sort(&names);
    const size_t length = reading->path.length;
    vec_each (name, &names) {
        text_addf(&reading->path, "/%s", *name);
        struct found found = {fd, *name, .fd = -1, .base = child_of(base, *name)};
        if (!is_left_out(reading) && read_entry(reading, &found, error) < 0)
            return -1;
        text_truncate(&reading->path, length);
    }
    return 0;
}

int overlay_read(struct image *image, const char *upper, const struct strlist *left_out,
                 struct layer *layer, struct error *error)
{
    AUTO_CLOSE int fd = open(upper, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot read %s", upper);
    AUTO_FREE struct reading *reading = mem_alloc(sizeof(*reading));
    reading->image = image;
    reading->layer = layer;
    vec_each (path, left_out) {
        leave_out(reading, *path, 0);
        leave_out(reading, *path, LINKS_MOST);
    }
    strlist_sort(&reading->left_out);
    const int result = read_children(reading, fd, image->root, error);
    if (result < 0)
        error_prefix(error, "cannot save %.500s", text_string(&reading->path));
    first_names_free(&reading->links);
    strlist_free(&reading->left_out);
    text_free(&reading->path);
    return result;
}
