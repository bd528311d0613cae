/*
 * Frames over a descriptor, without blocking, through two buffers that never grow. Whoever has
 * something to say keeps it until there is room, so a peer that does not read costs no memory.
 * The caller blocks or ignores SIGPIPE.
 */
#pragma once

#include "base/watch.h"
#include "channel/frame.h"

struct channel {
    int fd;
    enum party peer;
    /* The peer has gone. */
    bool closed;
    /* Someone has been refused room since the last turn began. */
    bool crowded;
    uint8_t *input;
    size_t input_length;
    uint8_t *output;
    size_t output_start;
    size_t output_end;
};

/* Takes the descriptor over. */
void channel_open(struct channel *channel, int fd, enum party peer);
void channel_close(struct channel *channel);

/* Begins a turn: writes what it can, and says what to wait for. */
void channel_watch(struct channel *channel, struct watch *watch);
/* Reads what has arrived, and hands over the whole frames. */
MUST_CHECK int channel_receive(struct channel *channel, const struct watch *watch,
                               frame_handler *handler, void *context, struct error *error);

/* Where to put the next frame's payload of up to FRAME_PAYLOAD bytes, or NULL if it must wait. */
uint8_t *channel_room(struct channel *channel);
/* Queues a frame whose payload, if any, is already in that place. False if it must wait. */
bool channel_post(struct channel *channel, struct frame frame);
