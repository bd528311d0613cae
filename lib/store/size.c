#include "store/size.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

struct frame {
    struct strlist names;
    size_t next;
    ino_t inode;
};

/* Only the innermost directory is open, so that depth costs neither stack nor descriptors. */
struct walk {
    VEC(struct frame) frames;
    int fd;
    dev_t device;
    /* The inodes of files with several names, for tsearch. */
    void *seen;
    uint64_t bytes;
    bool whole;
};

static int compare_inodes(const void *a, const void *b)
{
    return (*(const ino_t *)a > *(const ino_t *)b) - (*(const ino_t *)a < *(const ino_t *)b);
}

static bool is_first_name(struct walk *walk, const struct stat *status)
{
    if (S_ISDIR(status->st_mode) || status->st_nlink < 2)
        return true;
    if (tfind(&status->st_ino, &walk->seen, compare_inodes) != NULL)
        return false;
    ino_t *inode = mem_alloc(sizeof(*inode));
    *inode = status->st_ino;
    if (tsearch(inode, &walk->seen, compare_inodes) == NULL)
        out_of_memory();
    return true;
}

/* Counts an entry, and enters it if it is a directory. */
static void visit(struct walk *walk, int directory, const char *name)
{
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        walk->whole &= errno == ENOENT;
        return;
    }
    if (walk->frames.count == 0)
        walk->device = status.st_dev;
    /* On an overlay, only directories have the device of the mount. */
    if (S_ISDIR(status.st_mode) && status.st_dev != walk->device)
        return;
    if (is_first_name(walk, &status))
        walk->bytes += (uint64_t)status.st_blocks * S_BLKSIZE;
    if (!S_ISDIR(status.st_mode))
        return;
    struct error ignored;
    struct frame frame = {.inode = status.st_ino};
    AUTO_CLOSE int fd = openat(directory, name, DIRECTORY_FLAGS);
    if (fd < 0 || directory_list(fd, ".", &frame.names, &ignored) < 0) {
        strlist_free(&frame.names);
        walk->whole = false;
        return;
    }
    vec_push(&walk->frames, frame);
    cleanup_close(&walk->fd);
    walk->fd = fd_take(&fd);
}

/* False if a running command has moved the directory, so that ".." is somewhere else. */
static bool leave(struct walk *walk)
{
    strlist_free(&walk->frames.items[--walk->frames.count].names);
    if (walk->frames.count == 0)
        return true;
    AUTO_CLOSE int inner = walk->fd;
    walk->fd = openat(inner, "..", DIRECTORY_FLAGS);
    struct stat status;
    return walk->fd >= 0 && fstat(walk->fd, &status) == 0 && status.st_dev == walk->device &&
           status.st_ino == walk->frames.items[walk->frames.count - 1].inode;
}

bool size_of_tree(const char *path, uint64_t *bytes)
{
    struct walk walk = {.fd = -1, .whole = true};
    visit(&walk, AT_FDCWD, path);
    while (walk.frames.count > 0) {
        struct frame *frame = &walk.frames.items[walk.frames.count - 1];
        if (frame->next < frame->names.count) {
            visit(&walk, walk.fd, frame->names.items[frame->next++]);
        } else if (!leave(&walk)) {
            walk.whole = false;
            break;
        }
    }
    vec_each (frame, &walk.frames)
        strlist_free(&frame->names);
    free(walk.frames.items);
    tdestroy(walk.seen, free);
    cleanup_close(&walk.fd);
    *bytes = walk.bytes;
    return walk.whole;
}

char *size_in_words(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    return str_format("%.*f %s", unit > 0, size, units[unit]);
}
