/*
 * Moves bytes between two sockets with no buffer of their own: by splice through one of a few
 * shared pipes, or else by copying only what the receiver takes at once. So a slow peer holds
 * nothing but the kernel's socket buffers, and the start of a head that is not yet whole.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/text.h"
#include "net/loop.h"

#define STREAM_EVENTS (EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET)

/* One socket of a connection, and what epoll has said of it. */
struct stream {
    struct watcher watcher;
    bool readable;
    bool writable;
    /* The peer has sent all that it will. */
    bool hung_up;
    /* It has sent urgent data, at which splice stops. */
    bool urgent;
    /* Nothing more will be forwarded from it. */
    bool finished;
    /* Holds what was read from it and is not yet written. */
    struct pipe *pipe;
    uint64_t taken;
    /* Bytes that were too few to judge. They come before the socket's, in every function here. */
    struct text start;
    /* How many of the socket's bytes the last peek showed. */
    size_t seen;
};

enum flow_step {
    FLOW_MOVED,
    FLOW_BLOCKED,
    FLOW_ENDED,
    FLOW_SENDER_FAILED,
    FLOW_RECEIVER_FAILED,
};

void stream_note(struct stream *stream, uint32_t events);
/* Moves on what the pipe holds, or else up to `limit` new bytes, which it adds to from->taken. */
enum flow_step stream_move(struct stream *from, struct stream *to, uint64_t limit);

struct peeked {
    enum flow_step step;
    /* With FLOW_MOVED. Good until the next call of any function here. */
    const uint8_t *bytes;
    size_t length;
};

/* Shows up to GREETING_SIZE bytes, and leaves them in the stream. */
struct peeked stream_peek(struct stream *stream);
/* Says that those were too few, and shows nothing until more have come. */
void stream_set_aside(struct stream *stream);
/* The same. Returns FLOW_BLOCKED, or FLOW_ENDED if no more will come. */
enum flow_step stream_await_more(struct stream *stream);
bool stream_discard(struct stream *stream, size_t length);
/* Sends from bytes[*offset] on, and moves the offset. */
enum flow_step stream_send(struct stream *to, const char *bytes, size_t length, size_t *offset);
/* Gives up what its pipe holds. */
void stream_finish(struct stream *stream);
void stream_close(struct stream *stream, bool reset);
