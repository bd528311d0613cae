/*
 * The protocol between a client (fcboot) and an agent (fcinit), over any byte stream.
 *
 * The client starts jobs. A job is a request (see request.h), three streams like a process's, and
 * an ending. Any number share the channel. A stream's sender may be FRAME_WINDOW bytes ahead of
 * what the receiver has passed on, so a stalled reader holds up nothing but its own stream, and
 * neither side needs more than fixed buffers.
 *
 *     agent                        client
 *     HELLO            ->
 *                      <-          REQUEST... START
 *     DATA, CREDIT     <->         DATA, CREDIT
 *     ALIVE, STOPPED   <->         SIGNAL, RESIZE
 *     EXIT, END, END   ->
 *
 * Every end is a frame, and the agent never closes the channel: vsock has no half-close, and drops
 * what is unread soon after a close.
 *
 * A header is type (1 byte), stream (1), job (2), value (4) and payload length (4), little-endian.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum {
    FRAME_VERSION = 1,
    FRAME_HEADER = 12,
    FRAME_PAYLOAD = 64 * 1024,
    FRAME_WINDOW = 256 * 1024,
    /* The host's vsock port that a guest dials. */
    FRAME_VSOCK_PORT = 1,
};

enum frame_type {
    /* `value` is FRAME_VERSION. */
    FRAME_HELLO = 1,
    /* A piece of the job's request. */
    FRAME_REQUEST,
    FRAME_START,
    FRAME_DATA,
    /* From a stream's sender: there is no more. */
    FRAME_END,
    /* From its receiver: `value` more bytes are welcome. */
    FRAME_CREDIT,
    /* From its receiver: the reader has gone. */
    FRAME_CLOSE,
    /* `value` is the signal; `stream` is 1 if it is for the whole process group. */
    FRAME_SIGNAL,
    /* Answers a SIGNAL. */
    FRAME_ALIVE,
    /* `value` is rows << 16 | columns. */
    FRAME_RESIZE,
    /* `stream` is an enum ending, and `value` the exit status or the signal. */
    FRAME_EXIT,
    /* A joined job's terminal has stopped it. */
    FRAME_STOPPED,
};

enum ending {
    ENDING_EXIT,
    ENDING_SIGNAL,
    ENDING_OUT_OF_MEMORY
};

enum party {
    PARTY_CLIENT = 1,
    PARTY_AGENT = 2
};

struct frame {
    uint8_t type;
    uint8_t stream;
    uint16_t job;
    uint32_t value;
    uint32_t length;
    const uint8_t *payload;
};

typedef int frame_handler(void *context, const struct frame *frame, struct error *error);

/* Hands over each whole frame that `sender` may send, and leaves the cursor at the rest. */
MUST_CHECK int frames_parse(struct cursor *bytes, enum party sender, frame_handler *handler,
                            void *context, struct error *error);
void frame_put_header(uint8_t *header, const struct frame *frame);
/* Stores the low `size` bytes of a number as cursor_le reads them, and returns their end. */
uint8_t *put_le(uint8_t *bytes, uint64_t number, size_t size);
