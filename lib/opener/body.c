#include "opener/body.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* A chunk's size is written when it is known, so it has a fixed width. */
#define SIZE_LINE "000000\r\n"

struct body body_start(enum framing framing, uint64_t length)
{
    if (framing == FRAMING_CHUNKS)
        return (struct body){framing, BODY_CHUNK_SIZE};
    if (framing == FRAMING_UNTIL_CLOSE)
        return (struct body){framing, BODY_DATA, UINT64_MAX};
    return (struct body){framing, length > 0 ? BODY_DATA : BODY_DONE, length};
}

static enum parse take_framing(struct body *body, struct cursor *input)
{
    size_t used = 2;
    enum parse parsed;
    enum body_stage next;
    if (body->stage == BODY_CHUNK_SIZE) {
        parsed = http_parse_chunk_size(input->next, input->left, &used, &body->left);
        next = body->left > 0 ? BODY_DATA : BODY_TRAILER;
    } else if (body->stage == BODY_CHUNK_END) {
        parsed = http_parse_chunk_end(input->next, input->left);
        next = BODY_CHUNK_SIZE;
    } else {
        parsed = http_parse_trailer(input->next, input->left, &used);
        next = BODY_DONE;
    }
    if (parsed == PARSE_DONE) {
        cursor_take(input, used);
        body->stage = next;
    }
    return parsed;
}

enum parse body_peek(struct body *body, struct cursor *input, struct cursor *piece)
{
    *piece = cursor_over("", 0);
    while (body->stage != BODY_DATA) {
        if (body->stage == BODY_DONE)
            return PARSE_DONE;
        const enum parse parsed = take_framing(body, input);
        if (parsed != PARSE_DONE)
            return parsed;
    }
    *piece = cursor_over(input->next, MIN(input->left, body->left));
    return PARSE_MORE;
}

void body_take(struct body *body, struct cursor *input, size_t length)
{
    cursor_take(input, length);
    body->left -= length;
    if (body->stage == BODY_DATA && body->left == 0)
        body->stage = body->framing == FRAMING_CHUNKS ? BODY_CHUNK_END : BODY_DONE;
}

size_t body_begin_piece(enum framing framing, struct text *out)
{
    text_add(out, framing == FRAMING_CHUNKS ? SIZE_LINE : "");
    return out->length;
}

void body_end_piece(enum framing framing, struct text *out, size_t start)
{
    if (framing != FRAMING_CHUNKS)
        return;
    const size_t line = start - strlen(SIZE_LINE);
    if (out->length == start) {
        text_truncate(out, line);
        return;
    }
    char digits[sizeof(SIZE_LINE)];
    snprintf(digits, sizeof(digits), "%06x\r\n", (unsigned)(out->length - start) & 0xffffff);
    memcpy(out->data + line, digits, sizeof(digits) - 1);
    text_add(out, "\r\n");
}

void body_add(enum framing framing, struct text *out, const void *bytes, size_t length)
{
    const size_t start = body_begin_piece(framing, out);
    text_add_n(out, bytes, length);
    body_end_piece(framing, out, start);
}

void body_add_end(enum framing framing, struct text *out)
{
    text_add(out, framing == FRAMING_CHUNKS ? "0\r\n\r\n" : "");
}
