#include "channel/frame.h"

static const struct {
    uint8_t senders;
    bool has_payload;
    uint8_t last_stream;
} rules[] = {
    [FRAME_HELLO] = {PARTY_AGENT, false, 0},
    [FRAME_REQUEST] = {PARTY_CLIENT, true, 0},
    [FRAME_START] = {PARTY_CLIENT, false, 0},
    [FRAME_DATA] = {PARTY_CLIENT | PARTY_AGENT, true, 2},
    [FRAME_END] = {PARTY_CLIENT | PARTY_AGENT, false, 2},
    [FRAME_CREDIT] = {PARTY_CLIENT | PARTY_AGENT, false, 2},
    [FRAME_CLOSE] = {PARTY_CLIENT | PARTY_AGENT, false, 2},
    [FRAME_SIGNAL] = {PARTY_CLIENT, false, 1},
    [FRAME_ALIVE] = {PARTY_AGENT, false, 0},
    [FRAME_RESIZE] = {PARTY_CLIENT, false, 0},
    [FRAME_EXIT] = {PARTY_AGENT, false, ENDING_OUT_OF_MEMORY},
    [FRAME_STOPPED] = {PARTY_AGENT, false, 0},
};

static int check_header(const struct frame *frame, enum party sender, struct error *error)
{
    if (frame->type >= COUNT_OF(rules) || !(rules[frame->type].senders & sender))
        return fail(error, "a frame of the unexpected type %u", frame->type);
    if (frame->length > FRAME_PAYLOAD || (frame->length > 0) != rules[frame->type].has_payload)
        return fail(error, "a frame of type %u with %u bytes", frame->type, frame->length);
    if (frame->stream > rules[frame->type].last_stream)
        return fail(error, "a frame of type %u for stream %u", frame->type, frame->stream);
    return 0;
}

int frames_parse(struct cursor *bytes, enum party sender, frame_handler *handler, void *context,
                 struct error *error)
{
    while (bytes->left >= FRAME_HEADER) {
        struct cursor ahead = *bytes;
        struct frame frame;
        frame.type = (uint8_t)cursor_le(&ahead, 1);
        frame.stream = (uint8_t)cursor_le(&ahead, 1);
        frame.job = (uint16_t)cursor_le(&ahead, 2);
        frame.value = (uint32_t)cursor_le(&ahead, 4);
        frame.length = (uint32_t)cursor_le(&ahead, 4);
        if (check_header(&frame, sender, error) < 0)
            return -1;
        frame.payload = cursor_take(&ahead, frame.length);
        if (ahead.overrun)
            break;
        *bytes = ahead;
        if (handler(context, &frame, error) < 0)
            return -1;
    }
    return 0;
}

uint8_t *put_le(uint8_t *bytes, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *bytes++ = (uint8_t)(number >> 8 * i);
    return bytes;
}

void frame_put_header(uint8_t *header, const struct frame *frame)
{
    header = put_le(header, frame->type, 1);
    header = put_le(header, frame->stream, 1);
    header = put_le(header, frame->job, 2);
    header = put_le(header, frame->value, 4);
    put_le(header, frame->length, 4);
}
