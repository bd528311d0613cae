#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "channel/tree.h"

struct entry {
    mode_t mode;
    uint64_t size;
    struct timespec times[2];
    /* A directory that is being filled. */
    int fd;
    size_t path_length;
};

struct unpacker {
    int fd;
    tree_observer *observe;
    void *context;
    /* The entry in hand. */
    struct text path;
    size_t root_length;
    VEC(struct entry) parents;
    struct cursor unread;
    uint8_t buffer[TREE_BUFFER];
};

static int cannot(const struct unpacker *unpacker, struct error *error)
{
    error_set_errno(error, "cannot copy .%s", unpacker->path.data + unpacker->root_length);
    return error->code == ENOSPC ? fail_advise(error, "raise --disk") : -1;
}

/* Reads until at least `length` bytes, which fit the buffer, are at hand. */
static int need(struct unpacker *unpacker, size_t length, struct error *error)
{
    while (unpacker->unread.left < length) {
        size_t kept = unpacker->unread.left;
        memmove(unpacker->buffer, unpacker->unread.next, kept);
        ssize_t count = read(unpacker->fd, unpacker->buffer + kept, TREE_BUFFER - kept);
        if (count <= 0)
            return fail(error, "the files stopped coming");
        unpacker->unread = cursor_over(unpacker->buffer, kept + (size_t)count);
    }
    return 0;
}

static char *take_string(struct unpacker *unpacker, uint64_t length, struct error *error)
{
    if (length > PATH_MAX) {
        error_set(error, "a name among the files is too long");
        return NULL;
    }
    if (need(unpacker, length, error) < 0)
        return NULL;
    return str_copy_n((const char *)cursor_take(&unpacker->unread, length), length);
}

/* With a name of "", `fd` is the entry itself. */
static int announce(const struct unpacker *unpacker, int fd, const char *name, struct error *error)
{
    struct stat status;
    if (unpacker->observe == NULL || unpacker->path.length == unpacker->root_length)
        return 0;
    if (fstatat(fd, name, &status, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) < 0)
        return cannot(unpacker, error);
    unpacker->observe(unpacker->context, unpacker->path.data + unpacker->root_length + 1, &status);
    return 0;
}

static int make_file(struct unpacker *unpacker, int parent, const char *name,
                     const struct entry *entry, struct error *error)
{
    AUTO_CLOSE int fd =
        openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, entry->mode & 0777);
    if (fd < 0)
        return cannot(unpacker, error);
    for (uint64_t left = entry->size; left > 0;) {
        if (need(unpacker, 1, error) < 0)
            return -1;
        size_t length = MIN(left, unpacker->unread.left);
        if (write_all(fd, cursor_take(&unpacker->unread, length), length) < 0)
            return cannot(unpacker, error);
        left -= length;
    }
    if (futimens(fd, entry->times) < 0)
        return cannot(unpacker, error);
    return announce(unpacker, fd, "", error);
}

static int make_link(struct unpacker *unpacker, int parent, const char *name,
                     const struct entry *entry, struct error *error)
{
    AUTO_FREE char *target = take_string(unpacker, entry->size, error);
    if (target == NULL)
        return -1;
    if (symlinkat(target, parent, name) < 0 ||
        utimensat(parent, name, entry->times, AT_SYMLINK_NOFOLLOW) < 0)
        return cannot(unpacker, error);
    return announce(unpacker, parent, name, error);
}

static int enter_directory(struct unpacker *unpacker, int parent, const char *name,
                           struct entry entry, struct error *error)
{
    if (mkdirat(parent, name, 0700) < 0)
        return cannot(unpacker, error);
    entry.fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (entry.fd < 0)
        return cannot(unpacker, error);
    entry.path_length = unpacker->path.length;
    vec_push(&unpacker->parents, entry);
    return 0;
}

/* The mode comes last, since it may forbid writing. */
static int leave_directory(struct unpacker *unpacker, struct error *error)
{
    if (unpacker->parents.count == 0)
        return fail(error, "the files have no root");
    const struct entry *entry = &unpacker->parents.items[--unpacker->parents.count];
    AUTO_CLOSE int fd = entry->fd;
    if (fchmod(fd, entry->mode & 01777) < 0 || futimens(fd, entry->times) < 0)
        return cannot(unpacker, error);
    return announce(unpacker, fd, "", error);
}

struct tree_header tree_take_header(struct cursor *bytes)
{
    struct tree_header header = {.mode = (mode_t)cursor_le(bytes, 4)};
    header.name_length = cursor_le(bytes, 2);
    header.size = cursor_le(bytes, 8);
    header.modified.tv_sec = (time_t)cursor_le(bytes, 8);
    header.modified.tv_nsec = (long)cursor_le(bytes, 4);
    return header;
}

static int take_entry(struct unpacker *unpacker, struct error *error)
{
    if (need(unpacker, TREE_HEADER, error) < 0)
        return -1;
    const struct tree_header header = tree_take_header(&unpacker->unread);
    struct entry entry = {header.mode, header.size, {{.tv_nsec = UTIME_OMIT}, header.modified}};
    AUTO_FREE char *base = take_string(unpacker, header.name_length, error);
    if (base == NULL)
        return -1;

    int parent = AT_FDCWD;
    if (unpacker->parents.count > 0) {
        const struct entry *above = &unpacker->parents.items[unpacker->parents.count - 1];
        parent = above->fd;
        text_truncate(&unpacker->path, above->path_length);
    }
    if (entry.mode == 0)
        return leave_directory(unpacker, error);
    if (parent != AT_FDCWD) {
        text_add(&unpacker->path, "/");
        text_add(&unpacker->path, base);
    }
    const char *name = parent == AT_FDCWD ? unpacker->path.data : base;
    if (S_ISDIR(entry.mode))
        return enter_directory(unpacker, parent, name, entry, error);
    return (S_ISLNK(entry.mode) ? make_link : make_file)(unpacker, parent, name, &entry, error);
}

int tree_unpack(int fd, const char *root, tree_observer *observe, void *context,
                struct error *error)
{
    AUTO_FREE struct unpacker *unpacker = mem_alloc(sizeof(*unpacker));
    unpacker->fd = fd;
    unpacker->observe = observe;
    unpacker->context = context;
    unpacker->root_length = strlen(root);
    unpacker->unread = cursor_over(unpacker->buffer, 0);
    text_add(&unpacker->path, root);

    mode_t mask = umask(0);
    int result;
    do
        result = take_entry(unpacker, error);
    while (result == 0 && unpacker->parents.count > 0);
    umask(mask);

    vec_each (entry, &unpacker->parents)
        close(entry->fd);
    free(unpacker->parents.items);
    text_free(&unpacker->path);
    return result;
}
