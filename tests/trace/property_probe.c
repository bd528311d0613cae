/* Inside the sandbox: what the kernel allows. This knows nothing of policies. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/path.h"
#include "property.h"

/* The tree has no empty file, and no directory that its owner cannot write: those are covers. */
static bool can_read(const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK);
    return fd >= 0 && fstat(fd, &status) == 0 &&
           (S_ISREG(status.st_mode) ? status.st_size > 0 : (status.st_mode & S_IWUSR) != 0);
}

static bool can_write(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_NONBLOCK);
    return fd >= 0 || (errno == ENXIO);
}

/* The files are of no known format, which the kernel finds once it has allowed the rest. */
static bool can_execute(const char *path)
{
    execv(path, (char *[]){"probe", NULL});
    return errno == ENOEXEC;
}

static bool can_connect(const char *path)
{
    AUTO_CLOSE int place = open(path, O_PATH);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", place);
    return connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
}

/* An overlay answers EXDEV for a directory, once all else is allowed. */
static bool can_remove(const char *path)
{
    AUTO_FREE char *above = str_copy(path);
    path_up(above);
    AUTO_CLOSE int directory = open(above, O_PATH);
    if (renameat(directory, path_base(path), directory, "moved") < 0)
        return errno == EXDEV;
    if (renameat(directory, "moved", directory, path_base(path)) < 0)
        die(path);
    return true;
}

static bool can_create(const char *path)
{
    return mknod(path, S_IFREG | 0644, 0) == 0;
}

int probe_all(char **words)
{
    static const struct {
        const char *action;
        bool (*works)(const char *path);
    } probes[] = {
        {"read", can_read},       {"write", can_write},   {"execute", can_execute},
        {"connect", can_connect}, {"remove", can_remove}, {"create", can_create},
    };
    for (; words[0] != NULL && words[1] != NULL; words += 2) {
        for (size_t i = 0; i < COUNT_OF(probes); i++) {
            if (str_equal(words[0], probes[i].action))
                putchar(probes[i].works(words[1]) ? '1' : '0');
        }
    }
    return 0;
}
