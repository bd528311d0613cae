#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int write_all(int fd, const void *bytes, size_t length)
{
    const char *next = bytes;
    while (length > 0) {
        ssize_t written = write(fd, next, length);
        if (written >= 0) {
            next += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return -1;
        }
    }
    return 0;
}

int read_all(int fd, size_t limit, struct text *contents)
{
    char block[4096];
    for (size_t total = 0;;) {
        ssize_t length = read(fd, block, sizeof(block));
        if (length < 0 && errno == EINTR)
            continue;
        if (length < 0)
            return -1;
        total += (size_t)length;
        if (total > limit) {
            errno = EFBIG;
            return -1;
        }
        text_add_n(contents, block, (size_t)length);
        if (length == 0)
            return 0;
    }
}

int open_resolving(int directory, const char *path, int flags, unsigned resolve)
{
    struct open_how how = {
        .flags = (unsigned)flags | O_CLOEXEC,
        .mode = flags & O_CREAT ? 0600 : 0,
        .resolve = resolve,
    };
    return (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));
}

int file_read(int directory, const char *path, size_t limit, struct text *contents,
              struct error *error)
{
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(error, "cannot read %s: not a regular file", path);
    if (read_all(fd, limit, contents) < 0)
        return fail_errno(error, "cannot read %s", path);
    return 0;
}

int file_put(int directory, const char *path, const char *contents, struct error *error)
{
    AUTO_CLOSE int fd = openat(directory, path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, contents, strlen(contents)) != (ssize_t)strlen(contents))
        return fail_errno(error, "cannot write to %s", path);
    return 0;
}

int file_replace(int directory, const char *path, const void *bytes, size_t length,
                 struct error *error)
{
    uint64_t unique;
    if (getrandom(&unique, sizeof(unique), 0) != sizeof(unique))
        return fail_errno(error, "cannot write %s", path);
    AUTO_FREE char *draft = str_format("%s.%016" PRIx64, path, unique);
    AUTO_CLOSE int fd = openat(directory, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(error, "cannot write %s", path);
    if (write_all(fd, bytes, length) == 0 && renameat(directory, draft, directory, path) == 0)
        return 0;
    error_set_errno(error, "cannot write %s", path);
    unlinkat(directory, draft, 0);
    return -1;
}

int directory_make(int directory, const char *path, mode_t mode, struct error *error)
{
    /* Looking first is quicker: mkdir takes the parent's lock even when it has nothing to do. */
    if (faccessat(directory, path, F_OK, 0) == 0 || mkdirat(directory, path, mode) == 0 ||
        errno == EEXIST)
        return 0;
    const char *slash = strrchr(path, '/');
    if (errno == ENOENT && slash != NULL && slash > path) {
        AUTO_FREE char *parent = str_copy_n(path, (size_t)(slash - path));
        if (directory_make(directory, parent, mode, error) < 0)
            return -1;
        if (mkdirat(directory, path, mode) == 0 || errno == EEXIST)
            return 0;
    }
    return fail_errno(error, "cannot make the directory %s", path);
}

int directory_list(int directory, const char *path, struct strlist *names, struct error *error)
{
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char block[8192];
    ssize_t length = -1;
    while (fd >= 0 && (length = getdents64(fd, block, sizeof(block))) > 0) {
        for (ssize_t at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)(block + at);
            if (!str_equal(entry->d_name, ".") && !str_equal(entry->d_name, ".."))
                strlist_add(names, entry->d_name);
            at += entry->d_reclen;
        }
    }
    return length < 0 ? fail_errno(error, "cannot list %s", path) : 0;
}

static int enter(int directory, const char *name)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(directory, name, flags);
    if (fd < 0 && errno == EACCES && fchmodat(directory, name, 0700, AT_SYMLINK_NOFOLLOW) == 0)
        fd = openat(directory, name, flags);
    if (fd >= 0)
        fchmod(fd, 0700);
    return fd;
}

/* Removes a file or an empty directory, and gives 1 for a directory that has entries. */
static int remove_entry(int directory, const char *name)
{
    if (unlinkat(directory, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return -1;
    if (unlinkat(directory, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return 0;
    return errno == ENOTEMPTY || errno == EEXIST ? 1 : -1;
}

/* Removes `name`, first moving what has entries up into `top` under numbers from `serial` on. */
static int dissolve(int top, const char *name, unsigned long *serial, struct error *error)
{
    AUTO_CLOSE int fd = enter(top, name);
    AUTO_STRLIST struct strlist names = {0};
    if (fd < 0 || directory_list(fd, ".", &names, error) < 0)
        return -1;
    vec_each (entry, &names) {
        int result = remove_entry(fd, *entry);
        /* Moving a directory needs write permission on it. */
        AUTO_CLOSE int child = result > 0 ? enter(fd, *entry) : -1;
        while (result > 0) {
            AUTO_FREE char *number = str_format("%lu", (*serial)++);
            result = renameat(fd, *entry, top, number);
            if (result < 0 && (errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR))
                result = 1;
        }
        if (result < 0)
            return -1;
    }
    return unlinkat(top, name, AT_REMOVEDIR);
}

/* Flattens the tree level by level, so that depth costs neither stack nor descriptors. */
int tree_remove(int directory, const char *path, struct error *error)
{
    unsigned long serial = 0;
    int result;
    while ((result = remove_entry(directory, path)) > 0) {
        AUTO_CLOSE int top = enter(directory, path);
        AUTO_STRLIST struct strlist names = {0};
        if (top < 0 || directory_list(top, ".", &names, error) < 0)
            return fail_errno(error, "cannot remove %s", path);
        vec_each (name, &names) {
            result = remove_entry(top, *name);
            if (result < 0 || (result > 0 && dissolve(top, *name, &serial, error) < 0))
                return fail_errno(error, "cannot remove %s", path);
        }
    }
    return result < 0 ? fail_errno(error, "cannot remove %s", path) : 0;
}

off_t file_next_data(int fd, off_t *start, off_t size)
{
    const off_t data = lseek(fd, *start, SEEK_DATA);
    if (data < 0 && errno != ENXIO)
        return size;
    *start = data < 0 || data > size ? size : data;
    const off_t hole = lseek(fd, *start, SEEK_HOLE);
    return hole <= *start || hole > size ? size : hole;
}
