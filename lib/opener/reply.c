#include "opener/reply.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define CUT_SHORT "the server's answer was cut short"
#define MALFORMED "the server's answer is malformed"

enum {
    SWITCHING_PROTOCOLS = 101,
    NO_CONTENT = 204,
    NOT_MODIFIED = 304,
    /* zlib's word for the largest window, with a header of either gzip or zlib. */
    ANY_HEADER = 15 + 32,
    MOST_WAITING = 4 << 20,
};

void reply_free(struct reply *reply)
{
    if (reply->inflater != NULL)
        inflateEnd(reply->inflater);
    free(reply->inflater);
    text_free(&reply->waiting);
    text_free(&reply->raw_held);
    *reply = (struct reply){0};
}

/* What the head says of the body. */
struct traits {
    unsigned lengths;
    uint64_t length;
    unsigned chunked;
    bool is_compressed;
    bool is_websocket;
};

static void read_fields(struct reply *reply, struct cursor fields, struct traits *traits)
{
    for (struct cursor name, value; http_next_field(&fields, &name, &value);) {
        const uint64_t earlier = traits->length;
        if (http_is(name, "Content-Length")) {
            if (!http_parse_length(value, &traits->length) ||
                (traits->lengths++ > 0 && earlier != traits->length))
                reply->failure = MALFORMED;
        } else if (http_is(name, "Transfer-Encoding")) {
            if (!http_is(value, "chunked") || traits->chunked++ > 0)
                reply->failure = MALFORMED;
        } else if (http_is(name, "Connection")) {
            reply->closes |= http_list_has(value, "close");
        } else if (http_is(name, "Upgrade")) {
            traits->is_websocket = http_is(value, "websocket");
        } else if (reply->scrubber != NULL && value.left > 0 && !http_is(value, "identity") &&
                   http_is_among(name, "content-encoding,sec-websocket-extensions")) {
            if (traits->is_compressed || !http_is_among(value, "gzip,x-gzip,deflate"))
                reply->failure = "the server's answer is compressed in a way that was not asked "
                                 "for, and cannot be searched for the secret";
            traits->is_compressed = true;
        }
    }
}

static void begin_body(struct reply *reply, const struct screening *request,
                       const struct traits *traits)
{
    const bool is_empty = str_equal(request->method, "HEAD") || reply->status == NO_CONTENT ||
                          reply->status == NOT_MODIFIED;
    const enum framing framing = is_empty          ? FRAMING_LENGTH
                                 : traits->chunked ? FRAMING_CHUNKS
                                 : traits->lengths ? FRAMING_LENGTH
                                                   : FRAMING_UNTIL_CLOSE;
    reply->stage = REPLY_BODY;
    reply->body = body_start(framing, is_empty ? 0 : traits->length);
    reply->framing = framing;
    if (traits->is_compressed && reply->body.stage != BODY_DONE) {
        reply->inflater = mem_alloc(sizeof(*reply->inflater));
        if (inflateInit2(reply->inflater, ANY_HEADER) != Z_OK)
            out_of_memory();
        reply->is_between_streams = true;
        reply->keeps_encoding = !request->takes_gzip;
        reply->framing = reply->keeps_encoding ? framing : FRAMING_CHUNKS;
    }
    if (reply->framing == FRAMING_CHUNKS && request->is_version_1_0)
        reply->framing = FRAMING_UNTIL_CLOSE;
    reply->closes |= request->closes || framing == FRAMING_UNTIL_CLOSE;
}

static bool is_dropped(const struct reply *reply, struct cursor name)
{
    return http_is_among(name, "connection,keep-alive,transfer-encoding,trailer,alt-svc") ||
           (reply->framing != FRAMING_LENGTH && http_is(name, "Content-Length")) ||
           (reply->scrubber != NULL && http_is(name, "Set-Cookie")) ||
           (reply->inflater != NULL && !reply->keeps_encoding && http_is(name, "Content-Encoding"));
}

static void write_head(const struct reply *reply, struct cursor head, struct cursor fields,
                       struct text *out)
{
    const size_t start = out->length;
    text_add_n(out, head.next, (size_t)(fields.next - head.next));
    for (struct cursor name, value; http_next_field(&fields, &name, &value);) {
        if (!is_dropped(reply, name))
            http_write_field(name, value, out);
    }
    if (reply->scrubber != NULL)
        scrub_in_place(reply->scrubber, out->data + start, out->length - start);
    if (reply->framing == FRAMING_CHUNKS)
        text_add(out, "Transfer-Encoding: chunked\r\n");
    if (reply->stage == REPLY_FRAMES)
        text_add(out, "Connection: Upgrade\r\n");
    else if (reply->stage == REPLY_BODY && reply->closes)
        text_add(out, "Connection: close\r\n");
    text_add(out, "\r\n");
}

/* Gives whether it has taken one. */
static bool take_head(struct reply *reply, const struct screening *request, struct cursor *input,
                      struct text *out)
{
    struct http_response response;
    struct traits traits = {0};
    const enum parse parsed = http_parse_response(input->next, input->left, &response);
    if (parsed == PARSE_DONE)
        read_fields(reply, response.fields, &traits);
    const bool switches = response.status == SWITCHING_PROTOCOLS;
    if (parsed == PARSE_BAD ||
        (parsed == PARSE_DONE && switches &&
         (!request->is_websocket || !traits.is_websocket || traits.is_compressed)))
        reply->failure = MALFORMED;
    if (parsed != PARSE_DONE || reply->failure != NULL)
        return false;
    reply->closes |= response.is_version_1_0;
    if (switches || response.status >= 200)
        reply->status = response.status;
    if (switches)
        reply->stage = REPLY_FRAMES;
    else if (response.status >= 200)
        begin_body(reply, request, &traits);
    write_head(reply, cursor_slice(input, response.length), response.fields, out);
    if (reply->scrubber != NULL)
        reply->scrubber->has_found = false;
    return true;
}

static void pass(const struct reply *reply, const void *bytes, size_t length, bool is_last,
                 struct text *out)
{
    const size_t start = body_begin_piece(reply->framing, out);
    if (reply->scrubber != NULL)
        scrub(reply->scrubber, bytes, length, is_last, out);
    else
        text_add_n(out, bytes, length);
    body_end_piece(reply->framing, out, start);
}

static void pass_unchanged(struct reply *reply, struct cursor taken, struct cursor inflated,
                           bool is_last, struct text *out)
{
    AUTO_TEXT struct text unused = {0};
    scrub(reply->scrubber, inflated.next, inflated.left, is_last, &unused);
    text_add_n(&reply->waiting, taken.next, taken.left);
    reply->inflated_since += inflated.left;
    if (reply->scrubber->has_found || reply->waiting.length > MOST_WAITING) {
        reply->failure = "the server has compressed the secret into its answer";
        return;
    }
    const size_t held = reply->scrubber->held.length;
    if (held > reply->inflated_since)
        return;
    /* zlib may have taken bytes whose contents it has yet to give. */
    const bool is_clear = is_last || (held == 0 && reply->inflater->avail_out > 0);
    const size_t clean = is_clear ? reply->waiting.length : reply->ripe;
    /* They can spell it out themselves, as in the file's name that gzip keeps. */
    struct scrubber raw = {reply->scrubber->spellings, reply->scrubber->sent, reply->raw_held};
    const size_t start = body_begin_piece(reply->framing, out);
    scrub(&raw, text_string(&reply->waiting), clean, is_last, out);
    body_end_piece(reply->framing, out, start);
    reply->raw_held = raw.held;
    text_drop(&reply->waiting, clean);
    reply->ripe = reply->inflater->avail_out > 0 ? reply->waiting.length : 0;
    reply->inflated_since = 0;
}

/* Gives how much it has taken, and sets `has_more` if zlib may have more to give without that. */
static size_t inflate_piece(struct reply *reply, struct cursor piece, bool *has_more,
                            struct text *out)
{
    static uint8_t inflated[REPLY_STEP];
    z_stream *stream = reply->inflater;
    stream->next_in = (uint8_t *)piece.next;
    stream->avail_in = (unsigned)piece.left;
    stream->next_out = inflated;
    stream->avail_out = sizeof(inflated);
    const int result = inflate(stream, Z_SYNC_FLUSH);
    const size_t taken = piece.left - stream->avail_in;
    const size_t length = sizeof(inflated) - stream->avail_out;
    *has_more = stream->avail_out == 0;
    reply->is_between_streams = result == Z_STREAM_END || (reply->is_between_streams && taken == 0);
    if (result == Z_STREAM_END)
        inflateReset(stream);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        reply->failure = "the server's compressed answer is damaged";
    if (reply->failure == NULL && reply->keeps_encoding)
        pass_unchanged(reply, cursor_over(piece.next, taken), cursor_over(inflated, length), false,
                       out);
    else if (reply->failure == NULL)
        pass(reply, inflated, length, false, out);
    return taken;
}

static void end_body(struct reply *reply, struct text *out)
{
    const struct cursor nothing = cursor_over("", 0);
    if (reply->inflater != NULL && !reply->is_between_streams)
        reply->failure = CUT_SHORT;
    else if (reply->keeps_encoding)
        pass_unchanged(reply, nothing, nothing, true, out);
    else
        pass(reply, "", 0, true, out);
    if (reply->failure != NULL)
        return;
    body_add_end(reply->framing, out);
    reply->stage = REPLY_DONE;
}

/* Gives whether it may have more to do. */
static bool take_body(struct reply *reply, struct cursor *input, bool has_ended, struct text *out)
{
    struct cursor piece;
    const enum parse parsed = body_peek(&reply->body, input, &piece);
    size_t taken = piece.left;
    bool has_more = false;
    if (reply->inflater != NULL)
        taken = inflate_piece(reply, piece, &has_more, out);
    else if (taken > 0)
        pass(reply, piece.next, taken, false, out);
    body_take(&reply->body, input, taken);
    if (taken > 0 || has_more || reply->failure != NULL)
        return true;
    if (parsed == PARSE_BAD)
        reply->failure = MALFORMED;
    else if (parsed == PARSE_DONE || (has_ended && reply->body.framing == FRAMING_UNTIL_CLOSE))
        end_body(reply, out);
    return false;
}

static bool take_frames(struct reply *reply, struct cursor *input, bool has_ended, struct text *out)
{
    if (reply->scrubber == NULL)
        text_add_n(out, input->next, input->left);
    if (reply->scrubber == NULL)
        cursor_take(input, input->left);
    else if (!websocket_scrub(&reply->websocket, reply->scrubber, input, out))
        reply->failure = MALFORMED;
    reply->closes = true;
    if (has_ended)
        reply->stage = REPLY_DONE;
    return false;
}

void reply_step(struct reply *reply, const struct screening *request, struct cursor *input,
                bool has_ended, struct text *out)
{
    const size_t start = out->length;
    bool has_more = true;
    while (has_more && reply->failure == NULL && reply->stage != REPLY_DONE) {
        if (out->length - start >= REPLY_STEP && reply->inflater != NULL)
            return;
        has_more = reply->stage == REPLY_HEAD   ? take_head(reply, request, input, out)
                   : reply->stage == REPLY_BODY ? take_body(reply, input, has_ended, out)
                                                : take_frames(reply, input, has_ended, out);
    }
    if (has_ended && reply->failure == NULL && reply->stage != REPLY_DONE)
        reply->failure = CUT_SHORT;
}
