#include "hold/wire.h"

#include <errno.h>
#include <stddef.h>

#include "base/memory.h"
#include "base/packet.h"
#include "base/text.h"

int wire_send(int fd, struct wire_header header, const void *payload, size_t length, const int *fds)
{
    AUTO_TEXT struct text bytes = {0};
    text_add_n(&bytes, &header, sizeof(header));
    if (length > 0)
        text_add_n(&bytes, payload, length);
    return packet_send(fd, &(struct packet){bytes.data, bytes.length, (int *)fds, fds ? 3 : 0}, 0);
}

int wire_receive(int fd, struct wire_message *message)
{
    const size_t header = offsetof(struct wire_message, payload);
    struct packet packet = {message, header + WIRE_PAYLOAD, message->fds, COUNT_OF(message->fds)};
    const ssize_t count = packet_receive(fd, &packet, MSG_DONTWAIT);
    if (count <= 0)
        return count < 0 && errno == EAGAIN ? 0 : -1;
    for (size_t i = 0; packet.fd_count < COUNT_OF(message->fds) && i < COUNT_OF(message->fds);
         i++) {
        if (i < packet.fd_count)
            cleanup_close(&message->fds[i]);
        message->fds[i] = -1;
    }
    const bool is_whole = (size_t)count >= header && !packet.is_cut;
    if (!is_whole)
        message->header.kind = 0;
    message->length = is_whole ? (size_t)count - header : 0;
    message->payload[message->length] = '\0';
    return 1;
}
