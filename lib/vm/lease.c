#include "vm/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "vm/parcel.h"

enum {
    PATIENCE_SECONDS = 30
};

bool lease_peer_is_owner(int socket)
{
    struct ucred peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
           peer.uid == geteuid();
}

int lease_dial(const char *path)
{
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    AUTO_CLOSE int name = open(path, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int fd = name < 0 ? -1 : socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", name);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
        return -1;
    return fd_take(&fd);
}

char *lease_open(struct lease *lease, const char *path, struct error *error)
{
    char greeting[sizeof(LEASE_GREETING) + PATH_MAX];
    lease->line = lease_dial(path);
    if (lease->line < 0) {
        error_set_errno(error, "cannot reach the pool at %s", path);
        if (error->code == ENOENT || error->code == ECONNREFUSED)
            error_advise(error, "fcsnap pool starts one");
    } else if (!lease_peer_is_owner(lease->line)) {
        error_set(error, "the pool at %s is another user's", path);
    } else if (parcel_receive(lease->line, greeting, sizeof(greeting), NULL, 0) <= 0) {
        error_set(error, "the pool at %s does not answer", path);
        error->code = ECONNREFUSED;
    } else if (str_after(greeting, LEASE_GREETING "/") == NULL) {
        error_set(error, "what listens at %s is not a pool of this version", path);
    } else {
        return str_copy(str_after(greeting, LEASE_GREETING));
    }
    lease_close(lease);
    return NULL;
}

void lease_take(struct lease *lease, const struct snapshot *snapshot)
{
    char answer[sizeof(LEASE_GRANTED)];
    int fds[2] = {-1, -1};
    const bool granted = parcel_send(lease->line, snapshot->manifest.sum.hex, NULL, 0) == 0 &&
                         parcel_receive(lease->line, answer, sizeof(answer), fds, 2) > 0 &&
                         str_equal(answer, LEASE_GRANTED) && fds[1] >= 0;
    lease->channel = fds[0];
    lease->console = fds[1];
    if (!granted)
        lease_close(lease);
}

void lease_close(struct lease *lease)
{
    cleanup_close(&lease->channel);
    cleanup_close(&lease->console);
    cleanup_close(&lease->line);
    *lease = LEASE_NONE;
}
