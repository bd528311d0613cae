#include "gateway/talk.h"

#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/packet.h"

enum {
    ORDER_MS = 30000
};

static bool transmit(int socket, struct talk *talk, int fd, int flags)
{
    const struct packet packet = {.bytes = talk,
                                  .size = offsetof(struct talk, text) + strlen(talk->text),
                                  .fds = &fd,
                                  .fd_count = fd >= 0};
    return packet_send(socket, &packet, flags) == 0;
}

bool talk_send(int socket, enum talk_kind kind, int number, int fd)
{
    return transmit(socket, &(struct talk){.kind = kind, .number = number}, fd, 0);
}

bool talk_say(int socket, enum talk_kind kind, int number, const char *text)
{
    struct talk talk = {.kind = kind, .number = number};
    snprintf(talk.text, sizeof(talk.text), "%s", text);
    return transmit(socket, &talk, -1, 0);
}

int talk_order(int socket, const struct talk *order, struct error *error)
{
    if (!talk_say(socket, order->kind, order->number, order->text))
        return fail_errno(error, "the gate takes no orders");
    if (poll(&(struct pollfd){socket, POLLIN}, 1, ORDER_MS) <= 0) {
        /* A late answer must not be taken for that of the next order. */
        shutdown(socket, SHUT_RDWR);
        return fail(error, "the gate does not answer");
    }
    const struct talk reply = talk_receive(socket, NULL);
    if (reply.kind != TALK_REPLY)
        return fail(error, "the gate has gone");
    return reply.number < 0 ? fail(error, "%s", reply.text) : 0;
}

struct talk talk_receive(int socket, int *fd)
{
    struct talk talk = {0};
    /* The text's last byte stays zero. */
    struct packet packet = {
        .bytes = &talk, .size = sizeof(talk) - sizeof(int), .fds = fd, .fd_count = fd != NULL};
    const ssize_t length = packet_receive(socket, &packet, 0);
    if (fd != NULL && (length <= 0 || packet.fd_count == 0))
        *fd = -1;
    return talk;
}

void talk_denial(int socket, const struct decision *decision, bool wait)
{
    AUTO_FREE char *line = decision_describe(decision);
    struct talk talk = {.kind = TALK_DENIAL, .number = wait};
    snprintf(talk.text, sizeof(talk.text), "%s", line);
    if (transmit(socket, &talk, -1, wait ? 0 : MSG_DONTWAIT) && wait)
        talk_receive(socket, NULL);
}
