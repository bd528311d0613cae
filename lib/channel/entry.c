#include "channel/entry.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"

/* Reads until at least `length` bytes, which fit the buffer, are at hand. */
static int need(struct entry_reader *reader, size_t length)
{
    while (reader->bytes.left < length) {
        const size_t kept = reader->bytes.left;
        if (kept > 0)
            memmove(reader->buffer, reader->bytes.next, kept);
        const ssize_t count = read(reader->fd, reader->buffer + kept, TREE_BUFFER - kept);
        if (count == 0)
            errno = ENODATA;
        if (count <= 0)
            return -1;
        reader->bytes = cursor_over(reader->buffer, kept + (size_t)count);
    }
    return 0;
}

static int take_string(struct entry_reader *reader, uint64_t length, char string[PATH_MAX])
{
    errno = ENAMETOOLONG;
    if (length >= PATH_MAX || need(reader, length) < 0)
        return -1;
    if (length > 0)
        memcpy(string, cursor_take(&reader->bytes, length), length);
    string[length] = '\0';
    return 0;
}

/* With a descriptor of -1, passes over them. */
static int take_contents(struct entry_reader *reader, int fd)
{
    while (reader->has_contents) {
        if (reader->unread > 0) {
            if (need(reader, 1) < 0)
                return -1;
            const size_t length = MIN(reader->unread, reader->bytes.left);
            const uint8_t *data = cursor_take(&reader->bytes, length);
            reader->unread -= length;
            if (fd >= 0 && write_all(fd, data, length) < 0)
                return -1;
        } else if (reader->is_sparse) {
            if (need(reader, 16) < 0)
                return -1;
            const off_t offset = (off_t)cursor_le(&reader->bytes, 8);
            reader->unread = cursor_le(&reader->bytes, 8);
            reader->has_contents = reader->unread > 0;
            if (fd >= 0 && lseek(fd, offset, SEEK_SET) < 0)
                return -1;
        } else {
            reader->has_contents = false;
        }
    }
    return 0;
}

int entry_next(struct entry_reader *reader)
{
    struct tree_header *header = &reader->header;
    if (take_contents(reader, -1) < 0 || need(reader, TREE_HEADER) < 0)
        return -1;
    const mode_t mode = (mode_t)cursor_le(&reader->bytes, 4);
    header->mode = mode & (S_IFMT | ALLPERMS);
    header->name_length = cursor_le(&reader->bytes, 2);
    header->size = cursor_le(&reader->bytes, 8);
    header->modified.tv_sec = (time_t)cursor_le(&reader->bytes, 8);
    header->modified.tv_nsec = (long)cursor_le(&reader->bytes, 4);
    const bool has_target = S_ISLNK(mode) || (mode & TREE_LINK);
    reader->is_sparse = (mode & TREE_SPARSE) != 0;
    reader->has_contents = !has_target;
    reader->unread = has_target || reader->is_sparse ? 0 : header->size;
    if (take_string(reader, header->name_length, reader->name) < 0)
        return -1;
    return take_string(reader, has_target ? header->size : 0, reader->target);
}

bool entry_is_hard_link(const struct entry_reader *reader)
{
    return *reader->target != '\0' && !S_ISLNK(reader->header.mode);
}

uint64_t entry_hash(struct entry_reader *reader)
{
    const struct tree_header *header = &reader->header;
    if (entry_is_hard_link(reader))
        return 0;
    if (S_ISLNK(header->mode))
        return hash_bytes(reader->target, header->size);
    return S_ISREG(header->mode) && !reader->is_sparse && header->size <= TREE_BUFFER &&
                   need(reader, header->size) == 0
               ? hash_bytes(reader->bytes.next, header->size)
               : 0;
}

int entry_make(struct entry_reader *reader, int root, int parent, const char *name)
{
    const mode_t mode = reader->header.mode;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, reader->header.modified};
    if (entry_is_hard_link(reader))
        return linkat(root, reader->target, parent, name, 0);
    if (!S_ISREG(mode)) {
        const int made = S_ISLNK(mode) ? symlinkat(reader->target, parent, name)
                                       : mkfifoat(parent, name, mode & ACCESSPERMS);
        return made < 0 ? -1 : utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW);
    }
    AUTO_CLOSE int fd =
        openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & ACCESSPERMS);
    if (fd < 0 || take_contents(reader, fd) < 0 ||
        (reader->is_sparse && ftruncate(fd, (off_t)reader->header.size) < 0))
        return -1;
    return futimens(fd, times);
}
