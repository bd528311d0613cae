#include "base/packet.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(PACKET_MOST_FDS * sizeof(int)) + CMSG_SPACE(sizeof(struct ucred))];
};

int packet_pair(int ends[2], bool asks_senders, struct error *error)
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ||
        (asks_senders && setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0))
        return fail_errno(error, "cannot make a pair of sockets");
    return 0;
}

int packet_send(int socket, const struct packet *packet, int flags)
{
    union control control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){packet->bytes, packet->size},
                             .msg_iovlen = 1};
    const size_t size = packet->fd_count * sizeof(int);
    if (size > 0) {
        control.header.cmsg_len = CMSG_LEN(size);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), packet->fds, size);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(size);
    }
    return sendmsg(socket, &message, flags | MSG_NOSIGNAL) < 0 ? -1 : 0;
}

static void take_control(const struct cmsghdr *part, size_t room, struct packet *packet)
{
    if (part->cmsg_type == SCM_CREDENTIALS) {
        struct ucred sender;
        memcpy(&sender, CMSG_DATA(part), sizeof(sender));
        packet->sender = sender.pid;
    }
    const size_t size = part->cmsg_type == SCM_RIGHTS ? part->cmsg_len - CMSG_LEN(0) : 0;
    for (size_t at = 0; at < size; at += sizeof(int)) {
        int fd;
        memcpy(&fd, CMSG_DATA(part) + at, sizeof(fd));
        if (packet->fd_count < room)
            packet->fds[packet->fd_count++] = fd;
        else
            close(fd);
    }
}

ssize_t packet_receive(int socket, struct packet *packet, int flags)
{
    union control control;
    struct msghdr message = {.msg_iov = &(struct iovec){packet->bytes, packet->size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    const size_t room = packet->fd_count;
    packet->fd_count = 0;
    ssize_t length;
    /* ECONNRESET says only that the peer left something unread. Its last words are still there. */
    while ((length = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC)) < 0) {
        if (errno != EINTR && errno != ECONNRESET)
            return -1;
    }
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part))
        take_control(part, room, packet);
    packet->is_cut = (message.msg_flags & MSG_TRUNC) != 0;
    return length;
}

/* A socket whose only reference is in its own queue is garbage, which a worker collects. */
void packet_abandon(int fd)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends) < 0) {
        close(fd);
        return;
    }
    packet_send(ends[0], &(struct packet){"", 1, (int[]){fd, ends[1]}, 2}, MSG_DONTWAIT);
    close(fd);
    close(ends[1]);
    close(ends[0]);
}
