#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "run.h"

union one_descriptor {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

static bool transmit(int channel, const struct message *message, int fd, int flags)
{
    union one_descriptor control = {.header = {CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    const struct msghdr packet = {
        .msg_iov = &(struct iovec){(void *)message,
                                   offsetof(struct message, text) + strlen(message->text)},
        .msg_iovlen = 1,
        .msg_control = fd < 0 ? NULL : &control,
        .msg_controllen = fd < 0 ? 0 : sizeof(control),
    };
    return sendmsg(channel, &packet, MSG_NOSIGNAL | flags) >= 0;
}

bool message_send(int channel, enum message_kind kind, int number, int fd)
{
    return transmit(channel, &(struct message){kind, number, ""}, fd, 0);
}

struct message message_receive(int channel, int *fd)
{
    struct message message = {0};
    union one_descriptor control = {0};
    struct msghdr packet = {
        .msg_iov = &(struct iovec){&message, sizeof(message) - sizeof(int)},
        .msg_iovlen = 1,
        .msg_control = fd ? &control : NULL,
        .msg_controllen = fd ? sizeof(control) : 0,
    };
    /* ECONNRESET only says that the peer left something unread; its last words are still there. */
    while (recvmsg(channel, &packet, MSG_CMSG_CLOEXEC) < 0 &&
           (errno == EINTR || errno == ECONNRESET))
        continue;
    if (fd != NULL)
        *fd = -1;
    if (fd != NULL && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
    return message;
}

void message_denial(int channel, const struct decision *decision, bool wait)
{
    AUTO_FREE char *line = decision_describe(decision);
    struct message message = {MESSAGE_DENIAL, wait, ""};
    snprintf(message.text, sizeof(message.text), "%s", line);
    if (transmit(channel, &message, -1, wait ? 0 : MSG_DONTWAIT) && wait)
        message_receive(channel, NULL);
}
