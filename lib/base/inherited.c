#include "base/inherited.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

int inherited_named_by(const char *path)
{
    const char *number = str_after(path, "/dev/fd/") ?: str_after(path, "/proc/self/fd/");
    struct error other;
    uint64_t fd;
    if (number != NULL)
        return parse_number(number, 0, INT_MAX, &fd, &other) == 0 ? (int)fd : -1;
    return str_equal(path, "/dev/stdout")   ? STDOUT_FILENO
           : str_equal(path, "/dev/stderr") ? STDERR_FILENO
                                            : -1;
}

int inherited_copy(int fd)
{
    const int flags = fcntl(fd, F_GETFL);
    if (flags >= 0 && (flags & O_ACCMODE) != O_RDONLY)
        return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    errno = EBADF;
    return -1;
}

bool inherited_share_offset(int *fd, const char *path)
{
    struct stat file, status;
    if (fstat(*fd, &file) < 0 || !S_ISREG(file.st_mode))
        return false;
    const int callers[] = {STDOUT_FILENO, STDERR_FILENO, inherited_named_by(path)};
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        const bool is_same = callers[i] >= 0 && fstat(callers[i], &status) == 0 &&
                             status.st_dev == file.st_dev && status.st_ino == file.st_ino;
        const int copy = is_same ? inherited_copy(callers[i]) : -1;
        if (copy >= 0) {
            close(*fd);
            *fd = copy;
            return true;
        }
    }
    return false;
}
