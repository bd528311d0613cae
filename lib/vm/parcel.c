#include "vm/parcel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(PARCEL_FDS * sizeof(int))];
};

int parcel_send(int socket, const char *text, const int *fds, size_t count)
{
    union rights rights = {.space = {0}};
    struct iovec piece = {(void *)text, strlen(text)};
    struct msghdr message = {.msg_iov = &piece, .msg_iovlen = 1};
    if (count > 0) {
        rights.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(rights.space + CMSG_LEN(0), fds, count * sizeof(int));
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    const ssize_t sent = sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0 && (size_t)sent != piece.iov_len)
        errno = EAGAIN;
    return (size_t)sent == piece.iov_len ? 0 : -1;
}

ssize_t parcel_receive(int socket, char *text, size_t size, int *fds, size_t count)
{
    union rights rights = {.space = {0}};
    struct iovec piece = {text, size - 1};
    /* The kernel closes the descriptors for which there is no room. */
    struct msghdr message = {.msg_iov = &piece,
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = count > 0 ? CMSG_LEN(count * sizeof(int)) : 0};
    ssize_t length;
    do
        length = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    while (length < 0 && errno == EINTR);
    text[length < 0 ? 0 : length] = '\0';
    for (size_t i = 0; i < count; i++) {
        fds[i] = -1;
        if (rights.header.cmsg_type == SCM_RIGHTS &&
            rights.header.cmsg_len >= CMSG_LEN((i + 1) * sizeof(int)))
            memcpy(&fds[i], rights.space + CMSG_LEN(i * sizeof(int)), sizeof(int));
    }
    return length;
}
