/* A server's answer to one request, on its way to the client. Does no I/O. */
#pragma once

#include <zlib.h>

#include "opener/body.h"
#include "opener/screen.h"
#include "opener/websocket.h"

enum {
    /* What a step adds for the client, give or take a piece. It bounds what inflating can do. */
    REPLY_STEP = 64 << 10
};

enum reply_stage {
    REPLY_NONE,
    REPLY_HEAD,
    REPLY_BODY,
    /* After status 101. */
    REPLY_FRAMES,
    REPLY_DONE,
};

/* All zeroes is REPLY_NONE. */
struct reply {
    enum reply_stage stage;
    /* NULL if the server knows no secret. */
    struct scrubber *scrubber;
    unsigned status;
    /* The connection ends after it. */
    bool closes;
    /* Why it cannot be passed on, or NULL. */
    const char *failure;

    struct body body;
    /* For the client. */
    enum framing framing;
    /* NULL unless it is compressed. */
    z_stream *inflater;
    bool is_between_streams;
    /*
     * The client did not ask for compression, so it may want these very bytes, as pip does of a
     * .tar.gz. They wait here until what they hold is known to be clean; those of `ripe` first.
     */
    bool keeps_encoding;
    struct text waiting;
    size_t ripe;
    size_t inflated_since;
    struct text raw_held;
    struct websocket websocket;
};

/* `has_ended` says that nothing will follow `input`. Sets `failure` or moves the stage on. */
void reply_step(struct reply *reply, const struct screening *request, struct cursor *input,
                bool has_ended, struct text *out);
void reply_free(struct reply *reply);
