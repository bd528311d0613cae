/* The frames that a WebSocket's server sends (RFC 6455), scrubbed message by message. Does no I/O.
 */
#pragma once

#include "base/cursor.h"
#include "opener/scrub.h"

/* All zeroes is the start. */
struct websocket {
    bool is_in_frame;
    bool is_final;
    uint64_t left;
    /* For the next frame that is written: the message's own, or 0 once some of it has gone. */
    uint8_t opcode;
};

/* A frame that comes in pieces goes on as several fragments. False if the input is malformed. */
bool websocket_scrub(struct websocket *websocket, struct scrubber *scrubber, struct cursor *input,
                     struct text *out);
