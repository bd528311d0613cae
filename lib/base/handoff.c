#include "base/handoff.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"

enum {
    SEALS = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE,
    /* As in F_SETSIG. It tells ours from a pipe that the caller owns for a reason of its own. */
    MARK = 61,
    /* More than execve takes in arguments and variables. */
    LARGEST = 16 << 20
};

static int sealed_file(const struct text *bytes)
{
    struct rlimit size;
    if (getrlimit(RLIMIT_FSIZE, &size) < 0 || size.rlim_cur < bytes->length)
        return -1;
    AUTO_CLOSE int fd = memfd_create("cordon-chain", MFD_ALLOW_SEALING);
    if (fd < 0 || pwrite(fd, bytes->data, bytes->length, 0) != (ssize_t)bytes->length ||
        fcntl(fd, F_ADD_SEALS, SEALS) < 0)
        return -1;
    return fd_take(&fd);
}

/* For a process under a limit on the size of files, or under a filter that denies memfd_create. */
static int filled_pipe(const struct text *bytes)
{
    int ends[2];
    if (pipe2(ends, O_NONBLOCK) < 0)
        return -1;
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    if (bytes->length > PIPE_BUF && fcntl(writer, F_SETPIPE_SZ, (int)bytes->length) < 0)
        return -1;
    return write_all(writer, bytes->data, bytes->length) < 0 ? -1 : fd_take(&reader);
}

int handoff_leave(const struct text *bytes, struct error *error)
{
    if (bytes->length == 0)
        return 0;
    int place = STDERR_FILENO + 1;
    while (fcntl(place, F_GETFD) == 0)
        place++;
    AUTO_CLOSE int fd = sealed_file(bytes);
    if (fd < 0)
        fd = filled_pipe(bytes);
    if (fd < 0 || fcntl(fd, F_SETOWN, getpid()) < 0 || fcntl(fd, F_SETSIG, MARK) < 0 ||
        (fd != place && dup2(fd, place) < 0))
        return fail_errno(error, "cannot hand over to the next program");
    if (fd == place)
        fd_take(&fd);
    return 0;
}

static bool is_left_for_us(int fd)
{
    if (fcntl(fd, F_GETOWN) != getpid())
        return false;
    /* A newer kernel may add seals of its own. */
    const int seals = fcntl(fd, F_GET_SEALS);
    return seals >= 0 ? (seals & SEALS) == SEALS : fcntl(fd, F_GETPIPE_SZ) > 0;
}

int handoff_take(struct text *bytes, struct error *error)
{
    for (int fd = STDERR_FILENO + 1, mark; (mark = fcntl(fd, F_GETSIG)) >= 0; fd++) {
        if (mark != MARK || !is_left_for_us(fd))
            continue;
        AUTO_CLOSE int ours = fd;
        return read_all(fd, LARGEST, bytes) < 0
                   ? fail_errno(error, "cannot take over from the program before")
                   : 0;
    }
    return 0;
}
