/* The body of an HTTP/1 message, out of its framing and into a new one. Does no I/O. */
#pragma once

#include "net/http.h"

enum framing {
    FRAMING_LENGTH,
    FRAMING_CHUNKS,
    FRAMING_UNTIL_CLOSE,
};

enum body_stage {
    BODY_DATA,
    BODY_CHUNK_SIZE,
    BODY_CHUNK_END,
    BODY_TRAILER,
    BODY_DONE,
};

struct body {
    enum framing framing;
    enum body_stage stage;
    /* Of the whole, or of the chunk. */
    uint64_t left;
};

struct body body_start(enum framing framing, uint64_t length);
/*
 * Takes framing off the front of `input`, and shows the contents that follow; these stay there
 * until body_take. Trailers and a chunk's extensions are dropped, unread. Gives PARSE_DONE at the
 * end.
 */
enum parse body_peek(struct body *body, struct cursor *input, struct cursor *piece);
void body_take(struct body *body, struct cursor *input, size_t length);

/* Call these around each addition of contents to `out`. */
size_t body_begin_piece(enum framing framing, struct text *out);
void body_end_piece(enum framing framing, struct text *out, size_t start);
void body_add(enum framing framing, struct text *out, const void *bytes, size_t length);
void body_add_end(enum framing framing, struct text *out);
