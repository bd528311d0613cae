#include "channel/caller.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int caller_stream(int fd)
{
    return fcntl(fd, F_GETFL) & O_PATH ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

bool caller_outputs_meet(void)
{
    struct stat out;
    struct stat err;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

bool caller_input_is_unreadable(void)
{
    struct stat status;
    return (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY ||
           fstat(STDIN_FILENO, &status) < 0 || S_ISDIR(status.st_mode);
}

bool caller_ignores(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

int spool_open(struct error *error)
{
    int fd = open(SPOOL_DIRECTORY, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        fd = memfd_create("changes", MFD_CLOEXEC);
    return fd < 0 ? fail_errno(error, "cannot make a file for the changes") : fd;
}
