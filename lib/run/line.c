#include "run/line.h"

#include <sys/socket.h>

#include "base/packet.h"

static bool transmit(int line, struct line_message message)
{
    return packet_send(line, &(struct packet){.bytes = &message, .size = sizeof(message)},
                       MSG_DONTWAIT) == 0;
}

void line_send(int line, enum line_kind kind, int value)
{
    transmit(line, (struct line_message){.kind = kind, .value = value});
}

bool line_send_end(int line, const struct run_end *end)
{
    return transmit(line, (struct line_message){.kind = LINE_ENDED, .end = *end});
}

struct line_message line_receive(int line)
{
    struct line_message message;
    struct packet packet = {.bytes = &message, .size = sizeof(message)};
    return packet_receive(line, &packet, 0) == sizeof(message)
               ? message
               : (struct line_message){.kind = LINE_CLOSED};
}
