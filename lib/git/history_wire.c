#include "git/history_wire.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/units.h"

struct header {
    int32_t kind;
    int32_t number;
    uint64_t lengths[FIELD_COUNT];
};

void history_message_free(struct history_message *message)
{
    for (size_t i = 0; i < FIELD_COUNT; i++)
        text_free(&message->fields[i]);
}

int history_await(int socket, short events, uint64_t deadline)
{
    const uint64_t now = now_ms();
    const int timeout = deadline == 0 ? -1 : now < deadline ? (int)(deadline - now) : 0;
    const int ready = poll(&(struct pollfd){.fd = socket, .events = events}, 1, timeout);
    if (ready == 0)
        errno = ETIMEDOUT;
    return ready > 0 || errno == EINTR ? 0 : -1;
}

static int send_bytes(int socket, const void *bytes, size_t length, uint64_t deadline)
{
    for (size_t done = 0; done < length;) {
        const ssize_t sent =
            send(socket, (const char *)bytes + done, length - done, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent >= 0)
            done += (size_t)sent;
        else if (errno != EAGAIN || history_await(socket, POLLOUT, deadline) < 0)
            return -1;
    }
    return 0;
}

int history_receive_bytes(int socket, size_t length, struct text *text, uint64_t deadline)
{
    char block[32 << 10];
    while (length > 0) {
        const ssize_t got =
            recv(socket, block, length < sizeof(block) ? length : sizeof(block), MSG_DONTWAIT);
        if (got > 0) {
            text_add_n(text, block, (size_t)got);
            length -= (size_t)got;
        } else if (got == 0) {
            errno = EPIPE;
            return -1;
        } else if (errno != EAGAIN || history_await(socket, POLLIN, deadline) < 0) {
            return -1;
        }
    }
    return 0;
}

int history_send(int socket, const struct history_message *message, uint64_t deadline)
{
    struct header header = {.kind = message->kind, .number = message->number};
    for (size_t i = 0; i < FIELD_COUNT; i++)
        header.lengths[i] = message->fields[i].length;
    int result = send_bytes(socket, &header, sizeof(header), deadline);
    for (size_t i = 0; i < FIELD_COUNT && result == 0; i++)
        result = send_bytes(socket, message->fields[i].data, header.lengths[i], deadline);
    return result;
}

int history_receive(int socket, struct history_message *message, uint64_t deadline)
{
    struct header header;
    AUTO_TEXT struct text bytes = {0};
    if (history_receive_bytes(socket, sizeof(header), &bytes, deadline) < 0)
        return -1;
    memcpy(&header, text_string(&bytes), sizeof(header));
    message->kind = header.kind;
    message->number = header.number;
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        errno = EMSGSIZE;
        if (header.lengths[i] > LARGEST_FIELD ||
            history_receive_bytes(socket, header.lengths[i], &message->fields[i], deadline) < 0)
            return -1;
    }
    return 0;
}
