#include "image/decompress.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <string.h>

static const uint8_t gzip_magic[] = {0x1f, 0x8b, 8};

struct gunzip {
    struct stream stream;
    struct stream *source;
    enum {
        BETWEEN_MEMBERS,
        IN_HEADER,
        IN_BODY,
        IN_PADDING
    } place;
    struct isal_gzip_header header;
    struct inflate_state state;
    uint8_t output[256 * 1024];
};

/* Gives 1 if there is input, 0 at its end, or -1. */
static int refill(struct gunzip *gunzip, struct error *error)
{
    if (gunzip->state.avail_in > 0)
        return 1;
    const void *bytes;
    ssize_t length = gunzip->source->pull(gunzip->source, &bytes, error);
    if (length <= 0)
        return (int)length;
    if (length > UINT32_MAX)
        return fail(error, "too much gzip data at once");
    gunzip->state.next_in = (uint8_t *)bytes;
    gunzip->state.avail_in = (uint32_t)length;
    return 1;
}

static int skip_padding(struct inflate_state *state, struct error *error)
{
    for (; state->avail_in > 0; state->avail_in--) {
        if (*state->next_in++ != 0)
            return fail(error, "the gzip data is followed by something else");
    }
    return 0;
}

static int advance(struct gunzip *gunzip, struct error *error)
{
    struct inflate_state *state = &gunzip->state;
    if (gunzip->place == BETWEEN_MEMBERS) {
        gunzip->place = *state->next_in == 0 ? IN_PADDING : IN_HEADER;
        isal_inflate_reset(state);
        state->crc_flag = ISAL_GZIP_NO_HDR_VER;
        isal_gzip_header_init(&gunzip->header);
    }
    if (gunzip->place == IN_PADDING)
        return skip_padding(state, error);
    if (gunzip->place == IN_HEADER) {
        /* isal_inflate would read the header too, but loses its place if that comes in pieces. */
        int result = isal_read_gzip_header(state, &gunzip->header);
        if (result == ISAL_DECOMP_OK)
            gunzip->place = IN_BODY;
        else if (result != ISAL_END_INPUT)
            return fail(error, "the gzip data is damaged: bad header");
        return 0;
    }
    int result = isal_inflate(state);
    if (result != ISAL_DECOMP_OK)
        return fail(error, "the gzip data is damaged: %s",
                    result == ISAL_INCORRECT_CHECKSUM ? "wrong checksum" : "bad block");
    if (state->block_state == ISAL_BLOCK_FINISH)
        gunzip->place = BETWEEN_MEMBERS;
    return 0;
}

static ssize_t pull_gzip(struct stream *stream, const void **bytes, struct error *error)
{
    struct gunzip *gunzip = (struct gunzip *)stream;
    struct inflate_state *state = &gunzip->state;
    state->next_out = gunzip->output;
    state->avail_out = sizeof(gunzip->output);
    *bytes = gunzip->output;
    while (state->next_out == gunzip->output) {
        const int more = refill(gunzip, error);
        if (more < 0)
            return -1;
        if (!more && (gunzip->place == BETWEEN_MEMBERS || gunzip->place == IN_PADDING))
            return 0;
        if (advance(gunzip, error) < 0)
            return -1;
        if (!more && state->next_out == gunzip->output && gunzip->place != BETWEEN_MEMBERS)
            return fail(error, "the gzip data is truncated");
    }
    return state->next_out - gunzip->output;
}

static ssize_t pull_replay(struct stream *stream, const void **bytes, struct error *error)
{
    struct decompressor *self = (struct decompressor *)stream;
    size_t *length = self->magic_length > 0 ? &self->magic_length : &self->rest_length;
    if (*length == 0)
        return self->source->pull(self->source, bytes, error);
    *bytes = self->magic_length > 0 ? self->magic : self->rest;
    const ssize_t result = (ssize_t)*length;
    *length = 0;
    return result;
}

static int read_magic(struct decompressor *self, struct error *error)
{
    while (self->magic_length < sizeof(self->magic)) {
        const void *bytes;
        ssize_t length = self->source->pull(self->source, &bytes, error);
        if (length <= 0)
            return (int)length;
        self->rest = bytes;
        self->rest_length = (size_t)length;
        for (; self->rest_length > 0 && self->magic_length < sizeof(self->magic);
             self->rest_length--)
            self->magic[self->magic_length++] = *self->rest++;
    }
    return 0;
}

int decompressor_open(struct decompressor *decompressor, struct stream *source, struct error *error)
{
    *decompressor = (struct decompressor){.replay = {pull_replay}, .source = source};
    if (read_magic(decompressor, error) < 0)
        return -1;
    if (memcmp(decompressor->magic, gzip_magic, sizeof(gzip_magic)) == 0) {
        struct gunzip *gunzip = decompressor->gunzip = mem_alloc(sizeof(*gunzip));
        gunzip->stream.pull = pull_gzip;
        gunzip->source = &decompressor->replay;
        isal_inflate_init(&gunzip->state);
        decompressor->output = &gunzip->stream;
        decompressor->compressed = true;
        return 0;
    }
    struct reader *other = &decompressor->other;
    if (reader_open(other, READ_RAW, &decompressor->replay, error) < 0 ||
        reader_next(other, error) < 0)
        return -1;
    decompressor->output = &other->data;
    decompressor->compressed = archive_filter_count(other->archive) > 1;
    return 0;
}

void decompressor_close(struct decompressor *decompressor)
{
    free(decompressor->gunzip);
    decompressor->gunzip = NULL;
    reader_close(&decompressor->other);
}

int decompress_bytes(const void *bytes, size_t length, size_t limit, struct text *result,
                     struct error *error)
{
    struct memory_stream memory = memory_stream_over(bytes, length);
    AUTO_DECOMPRESSOR struct decompressor decompressor = {0};
    if (decompressor_open(&decompressor, &memory.stream, error) < 0)
        return -1;
    return stream_collect(decompressor.output, limit, result, error);
}
