#include "hold/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

enum {
    /* What sun_path has room for behind a directory's descriptor. */
    LONGEST_NAME = 80
};

static int connect_to(const char *path, int flags)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const bool is_long = strlen(path) >= sizeof(address.sun_path);
    AUTO_CLOSE int node = is_long ? open(path, O_PATH | O_CLOEXEC) : -1;
    if (is_long && node < 0)
        return -1;
    if (is_long)
        snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", node);
    else
        memcpy(address.sun_path, path, strlen(path) + 1);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
    return fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ? -1
                                                                                   : fd_take(&fd);
}

static int clear_place(int directory, const char *path, struct error *error)
{
    struct stat status;
    if (fstatat(directory, path_base(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : fail(error, "%s", strerror(errno));
    if (!S_ISSOCK(status.st_mode) || status.st_uid != geteuid())
        return fail(error, "it exists, and is not a socket of this user's");
    AUTO_CLOSE int probe = connect_to(path, SOCK_NONBLOCK);
    if (probe >= 0 || errno != ECONNREFUSED)
        return fail(error, "it is in use");
    if (unlinkat(directory, path_base(path), 0) < 0)
        return fail_errno(error, "cannot remove the stale socket");
    return 0;
}

static int take_place(struct listener *listener, const char *path, struct error *error)
{
    const char *name = path_base(path);
    if (*name == '\0' || strlen(name) > LONGEST_NAME)
        return fail(error, "a socket's own name must have 1 to %d bytes", LONGEST_NAME);
    AUTO_FREE char *parent = str_copy_n(path, (size_t)(name - path));
    AUTO_CLOSE int directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return fail_errno(error, "cannot open its directory");
    /*
     * Until it listens, a new socket looks stale to a second holder, so they take turns. The wait
     * is short, because any process that can read the directory could keep this lock.
     */
    for (int naps = 0; naps < 1000 && flock(directory, LOCK_EX | LOCK_NB) < 0 && errno == EAGAIN;
         naps++)
        usleep(1000);
    if (clear_place(directory, path, error) < 0)
        return -1;

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", directory, name);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct stat status;
    /* The file gets the socket's mode, whatever default ACL the directory has. */
    const mode_t mask = umask(0177);
    const bool bound = fd >= 0 && fchmod(fd, 0600) == 0 &&
                       bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
    umask(mask);
    if (!bound || listen(fd, SOMAXCONN) < 0 ||
        fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return fail(error, "%s", strerror(errno));
    flock(directory, LOCK_UN);
    *listener = (struct listener){fd_take(&fd), str_copy(path), fd_take(&directory), status.st_ino};
    return 0;
}

int listener_open(struct listener *listener, const char *path, struct error *error)
{
    AUTO_FREE char *absolute = path_absolute(path, error);
    if (absolute == NULL || take_place(listener, absolute, error) < 0)
        return fail_prefix(error, "cannot listen on %s", path);
    return 0;
}

void listener_remove(const struct listener *listener)
{
    struct stat status;
    const char *name = path_base(listener->path);
    if (fstatat(listener->directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        status.st_ino == listener->inode)
        unlinkat(listener->directory, name, 0);
}

void listener_close(struct listener *listener)
{
    if (listener->path == NULL)
        return;
    listener_remove(listener);
    close(listener->fd);
    close(listener->directory);
    free(listener->path);
    *listener = (struct listener){.fd = -1};
}

int socket_dial(const char *path, struct error *error)
{
    AUTO_CLOSE int fd = connect_to(path, 0);
    if (fd < 0)
        return fail_errno(error, "cannot connect to %s", path);
    if (socket_check_peer(fd, error) < 0)
        return fail_prefix(error, "will not use %s", path);
    return fd_take(&fd);
}

/* How many PID namespaces a process is in, from that of /proc down; 0 if it has gone. */
static int depth_of(pid_t pid)
{
    char text[1024];
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    snprintf(text, sizeof(text), "/proc/self/fdinfo/%d", process);
    AUTO_CLOSE int facts = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = facts < 0 ? -1 : read(facts, text, sizeof(text) - 1);
    text[length < 0 ? 0 : length] = '\0';
    const char *ids = strstr(text, "\nNSpid:");
    if (ids == NULL || strchr(ids, '-') != NULL)
        return 0;
    int depth = 0;
    for (ids++; *ids != '\n' && *ids != '\0'; ids++)
        depth += *ids == '\t';
    return depth;
}

pid_t socket_check_peer(int fd, struct error *error)
{
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
        return fail_errno(error, "cannot tell who is at the other end");
    if (peer.uid != geteuid())
        return fail(error, "its two ends belong to different users");
    /* Outside this PID namespace: the peer, who can see more, is the one to judge. */
    if (peer.pid == 0)
        return 0;
    const int depth = depth_of(peer.pid);
    if (depth == 0)
        return fail(error, "cannot find the process at the other end in /proc");
    if (depth > 1 && depth != depth_of(getpid()))
        return fail(error, "one of its ends is in a sandbox or a container");
    return peer.pid;
}
