#include "image/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

struct output {
    struct image *image;
    int root;
    /* From the root, with a leading slash. After a failure, the path at fault. */
    struct text path;
    /* The first path of each file that has been written, by its node's number less one. */
    struct strlist written;
};

mode_t directory_mode_of(const struct node *node)
{
    return (node->mode & ALLPERMS) | (S_ISDIR(node->mode) ? S_IRWXU : S_IRUSR);
}

static int copy_contents(const struct store *store, const struct node *node, int fd)
{
    off_t end = 0;
    for (uint32_t i = 0; i < node->contents.count; i++) {
        const struct extent *extent = &store->extents.items[node->contents.first + i];
        off_t from = (off_t)extent->physical * BLOCK_BYTES;
        off_t at = (off_t)extent->logical * BLOCK_BYTES;
        if (at != end && lseek(fd, at, SEEK_SET) < 0)
            return -1;
        end = at + (off_t)extent->count * BLOCK_BYTES;
        end = end < (off_t)node->size ? end : (off_t)node->size;
        while (at < end) {
            errno = EIO;
            const ssize_t length = sendfile(fd, store->fd, &from, (size_t)(end - at));
            if (length <= 0)
                return -1;
            at += length;
        }
    }
    return end < (off_t)node->size ? ftruncate(fd, (off_t)node->size) : 0;
}

/* This comes last, because a write clears the setuid bit and a new entry changes the time. */
static int set_metadata(const struct node *node, int fd)
{
    const struct timespec times[] = {node->modified, node->modified};
    return fchmod(fd, directory_mode_of(node)) < 0 ? -1 : futimens(fd, times);
}

static int write_children(struct output *output, const struct node *directory, int fd);

static int write_node(struct output *output, struct node *node, int parent, const char *name)
{
    const int flags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    if (S_ISDIR(node->mode)) {
        AUTO_CLOSE int fd =
            mkdirat(parent, name, 0700) < 0 ? -1 : openat(parent, name, O_DIRECTORY | flags);
        return fd < 0 ? -1 : write_children(output, node, fd);
    }
    if (!S_ISREG(node->mode) && !S_ISLNK(node->mode) && !S_ISFIFO(node->mode))
        return 0;
    if (node->number != 0)
        return linkat(output->root, output->written.items[node->number - 1], parent, name, 0);
    if (node->links > 1) {
        strlist_add(&output->written, output->path.data + 1);
        node->number = (uint32_t)output->written.count;
    }
    if (S_ISLNK(node->mode)) {
        const struct timespec times[] = {node->modified, node->modified};
        return symlinkat(node->target, parent, name) < 0
                   ? -1
                   : utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW);
    }
    if (S_ISFIFO(node->mode)) {
        AUTO_CLOSE int fd = mkfifoat(parent, name, 0600) < 0 ? -1 : openat(parent, name, flags);
        return fd < 0 ? -1 : set_metadata(node, fd);
    }
    AUTO_CLOSE int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | flags, 0600);
    return fd < 0 || copy_contents(&output->image->store, node, fd) < 0 ? -1
                                                                        : set_metadata(node, fd);
}

static int write_children(struct output *output, const struct node *directory, int fd)
{
    struct name_list names = {0};
    directory_names(directory, &names);
    AUTO_FREE struct name **items = names.items;
    const size_t length = output->path.length;
    for (size_t i = 0; i < names.count; i++) {
        text_addf(&output->path, "/%s", items[i]->text);
        if (write_node(output, items[i]->node, fd, items[i]->text) < 0)
            return -1;
        text_truncate(&output->path, length);
    }
    return set_metadata(directory, fd);
}

int directory_write(struct image *image, int root, struct error *error)
{
    if (store_flush(&image->store, error) < 0)
        return -1;
    struct name_list names = {0};
    vec_each (directory, &image->directories) {
        directory_names(*directory, &names);
        vec_each (name, &names)
            (*name)->node->links++;
    }
    free(names.items);

    struct output output = {.image = image, .root = root};
    const int result = write_children(&output, image->root, root);
    if (result < 0)
        error_set_errno(error, "cannot write %.500s",
                        output.path.length ? output.path.data : "the root");
    text_free(&output.path);
    strlist_free(&output.written);
    return result;
}
