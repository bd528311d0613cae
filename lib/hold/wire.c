#include "hold/wire.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(3 * sizeof(int))];
};

int wire_send(int fd, struct wire_header header, const void *payload, size_t length, const int *fds)
{
    struct iovec parts[] = {{&header, sizeof(header)}, {(void *)payload, length}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = 2};
    union rights rights = {.bytes = {0}};
    if (fds != NULL) {
        rights.header = (struct cmsghdr){CMSG_LEN(3 * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&rights.header), fds, 3 * sizeof(int));
        packet.msg_control = &rights;
        packet.msg_controllen = sizeof(rights);
    }
    return sendmsg(fd, &packet, MSG_NOSIGNAL) < 0 ? -1 : 0;
}

static void take_rights(const struct msghdr *packet, int fds[3])
{
    fds[0] = fds[1] = fds[2] = -1;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(packet);
    if (rights == NULL || rights->cmsg_type != SCM_RIGHTS)
        return;
    const size_t count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (size_t i = 0; i < count; i++) {
        int fd;
        memcpy(&fd, CMSG_DATA(rights) + i * sizeof(fd), sizeof(fd));
        if (count == 3)
            fds[i] = fd;
        else
            close(fd);
    }
}

int wire_receive(int fd, struct wire_message *message)
{
    struct iovec parts[] = {{&message->header, sizeof(message->header)},
                            {message->payload, WIRE_PAYLOAD}};
    union rights rights;
    struct msghdr packet = {.msg_iov = parts,
                            .msg_iovlen = 2,
                            .msg_control = &rights,
                            .msg_controllen = sizeof(rights)};
    ssize_t count = recvmsg(fd, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    /* A peer that closed with something unread. Its last words come after this error. */
    if (count < 0 && errno == ECONNRESET)
        count = recvmsg(fd, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (count <= 0)
        return count < 0 && errno == EAGAIN ? 0 : -1;
    take_rights(&packet, message->fds);
    const bool is_whole =
        (size_t)count >= sizeof(message->header) && !(packet.msg_flags & MSG_TRUNC);
    if (!is_whole)
        message->header.kind = 0;
    message->length = is_whole ? (size_t)count - sizeof(message->header) : 0;
    message->payload[message->length] = '\0';
    return 1;
}
