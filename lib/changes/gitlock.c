#include "changes/gitlock.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

#define SIGNATURE "# locked by cordon-changes\n"

enum {
    SIGNATURE_LENGTH = sizeof(SIGNATURE) - 1,
    TRIES = 3000,
    PAUSE_US = 1000,
};

bool gitlock_is_ours(int directory, const char *lock_name)
{
    char line[SIGNATURE_LENGTH];
    AUTO_CLOSE int fd =
        openat(directory, lock_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && read(fd, line, sizeof(line)) == sizeof(line) &&
           memcmp(line, SIGNATURE, sizeof(line)) == 0;
}

int gitlock_take(int directory, const char *lock_name)
{
    const int flags = O_WRONLY | O_NOFOLLOW | O_CLOEXEC |
                      (gitlock_is_ours(directory, lock_name) ? 0 : O_CREAT | O_EXCL);
    for (int tries = 0; tries < TRIES; tries++) {
        AUTO_CLOSE int fd = openat(directory, lock_name, flags, 0600);
        if (fd >= 0 && write_all(fd, SIGNATURE, SIGNATURE_LENGTH) == 0)
            return fd_take(&fd);
        if (fd >= 0)
            gitlock_release(directory, lock_name);
        if (fd >= 0 || errno != EEXIST)
            return -1;
        usleep(PAUSE_US);
    }
    errno = EWOULDBLOCK;
    return -1;
}

void gitlock_release(int directory, const char *lock_name)
{
    const int code = errno;
    unlinkat(directory, lock_name, 0);
    errno = code;
}
