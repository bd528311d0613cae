/* A directory of the host as a layer. */
#include "image/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/text.h"
#include "base/walk.h"
#include "image/prune.h"

/* A file with several names, and the first of them. */
struct linked {
    dev_t device;
    ino_t inode;
    const char *path;
};

struct scan {
    struct image *image;
    struct layer *layer;
    /* A tsearch(3) tree of struct linked. */
    void *linked;
    char names[XATTR_LIST_MAX];
    char buffer[2 * XATTR_SIZE_MAX];
};

static int by_identity(const void *a, const void *b)
{
    const struct linked *left = a, *right = b;
    if (left->device != right->device)
        return left->device < right->device ? -1 : 1;
    return (left->inode > right->inode) - (left->inode < right->inode);
}

/* The name under which this file was seen before, or NULL. */
static const char *earlier_name(struct scan *scan, const struct walk_entry *entry)
{
    const struct stat *status = &entry->status;
    if (S_ISDIR(status->st_mode) || status->st_nlink < 2)
        return NULL;
    struct linked key = {.device = status->st_dev, .inode = status->st_ino};
    struct linked **found = tfind(&key, &scan->linked, by_identity);
    if (found != NULL)
        return (*found)->path;
    key.path = image_copy(scan->image, entry->below, strlen(entry->below));
    if (tsearch(memcpy(mem_alloc(sizeof(key)), &key, sizeof(key)), &scan->linked, by_identity) ==
        NULL)
        out_of_memory();
    return NULL;
}

static int read_attributes(struct scan *scan, int directory, const char *name, struct node *node)
{
    /* No call reads the attributes of a name in an open directory. */
    char path[NAME_MAX + 32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d/%s", directory, name);
    const ssize_t total = llistxattr(path, scan->names, sizeof(scan->names));
    if (total < 0)
        return errno == ENOTSUP ? 0 : -1;
    for (const char *key = scan->names; key < scan->names + total; key += strlen(key) + 1) {
        const ssize_t length = lgetxattr(path, key, scan->buffer, XATTR_SIZE_MAX);
        if (length < 0)
            return -1;
        node_add_attribute(scan->image, node, key, scan->buffer, (size_t)length);
    }
    return 0;
}

int unpack_file(struct image *image, int fd, struct node *node, struct error *error)
{
    static char buffer[128 << 10];
    struct store *store = &image->store;
    const off_t size = (off_t)node->size;
    store_begin(store, &node->contents);
    for (off_t at = 0; at < size;) {
        const off_t data = lseek(fd, at, SEEK_DATA);
        if (data >= size || (data < 0 && errno == ENXIO))
            break;
        at = data < 0 ? at : data;
        const size_t wanted =
            size - at < (off_t)sizeof(buffer) ? (size_t)(size - at) : sizeof(buffer);
        const ssize_t length = pread(fd, buffer, wanted, at);
        if (length <= 0)
            return length < 0 ? fail_errno(error, "cannot read") : fail(error, "it has shrunk");
        if (store_write(store, &node->contents, (uint64_t)at, buffer, (size_t)length, error) < 0)
            return -1;
        at += length;
        image_show_progress(image);
    }
    return store_finish(store, &node->contents, error);
}

static int fill_node(struct scan *scan, int directory, const char *name, const struct stat *status,
                     struct node *node, struct error *error)
{
    node->mode = status->st_mode;
    node->uid = status->st_uid;
    node->gid = status->st_gid;
    node->modified = status->st_mtim;
    if (read_attributes(scan, directory, name, node) < 0)
        return fail_errno(error, "cannot read its attributes");
    if (S_ISREG(node->mode) && status->st_size > 0) {
        node->size = (uint64_t)status->st_size;
        if (node->size > FILE_SIZE_MOST)
            return fail(error, "it is too large for ext4");
        AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        return fd < 0 ? fail_errno(error, "cannot read")
                      : unpack_file(scan->image, fd, node, error);
    }
    if (S_ISLNK(node->mode)) {
        const ssize_t length = readlinkat(directory, name, scan->buffer, PATH_MAX - 1);
        if (length <= 0)
            return fail_errno(error, "cannot read");
        node->size = (uint64_t)length;
        node->target = image_copy(scan->image, scan->buffer, node->size);
    } else if (S_ISCHR(node->mode) || S_ISBLK(node->mode)) {
        node->device = status->st_rdev;
    }
    return 0;
}

static int visit(void *context, const struct walk_entry *entry, struct error *error)
{
    struct scan *scan = context;
    struct node *node;
    const char *link = str_after(entry->name, WHITEOUT_PREFIX) ? NULL : earlier_name(scan, entry);
    if (layer_add(scan->image, scan->layer, entry->below, link, &node, error) < 0 ||
        (node != NULL &&
         fill_node(scan, entry->directory, entry->name, &entry->status, node, error) < 0))
        return *entry->below ? fail_prefix(error, "%.500s", entry->below) : -1;
    return node == NULL ? WALK_SKIP : 0;
}

static bool excludes(void *context, const char *below)
{
    const struct scan *scan = context;
    return is_excluded(scan->image->options, below);
}

int unpack_directory(struct image *image, int directory, struct layer *layer, struct error *error)
{
    AUTO_FREE struct scan *scan = mem_alloc(sizeof(*scan));
    scan->image = image;
    scan->layer = layer;
    const struct walker walker = {
        .visit = visit, .context = scan, .excludes = excludes, .is_exact = true};
    const int result = walk_part(".", "", directory, &walker, error);
    tdestroy(scan->linked, free);
    return result;
}
