#include "opener/websocket.h"

#include <sys/param.h>

enum {
    FINAL = 0x80,
    RESERVED = 0x70,
    OPCODE = 0x0f,
    CONTROL = 0x08,
    MASKED = 0x80,
    /* In place of a length: two bytes of it follow, or eight. */
    TWO_BYTES = 126,
    EIGHT_BYTES = 127,
};

static void add_header(struct text *out, unsigned first, uint64_t length)
{
    const size_t extra = length < TWO_BYTES ? 0 : length <= UINT16_MAX ? 2 : 8;
    text_add_le(out, first, 1);
    text_add_le(out, extra == 0 ? length : extra == 2 ? TWO_BYTES : EIGHT_BYTES, 1);
    for (size_t i = extra; i-- > 0;)
        text_add_le(out, length >> 8 * i & 0xff, 1);
}

static void pass_data(struct websocket *websocket, struct scrubber *scrubber, struct cursor *input,
                      struct text *out)
{
    const struct cursor piece = cursor_slice(input, MIN(input->left, websocket->left));
    websocket->left -= piece.left;
    websocket->is_in_frame = websocket->left > 0;
    const bool is_last = websocket->is_final && websocket->left == 0;
    AUTO_TEXT struct text clean = {0};
    scrub(scrubber, piece.next, piece.left, is_last, &clean);
    if (clean.length == 0 && !is_last)
        return;
    add_header(out, (is_last ? FINAL : 0) | websocket->opcode, clean.length);
    text_add_n(out, clean.data, clean.length);
    websocket->opcode = 0;
}

bool websocket_scrub(struct websocket *websocket, struct scrubber *scrubber, struct cursor *input,
                     struct text *out)
{
    while (input->left > 0) {
        if (websocket->is_in_frame) {
            pass_data(websocket, scrubber, input, out);
            continue;
        }
        struct cursor rest = *input;
        const unsigned first = (unsigned)cursor_be(&rest, 1);
        uint64_t length = cursor_be(&rest, 1);
        if ((first & RESERVED) || (length & MASKED) || ((first & CONTROL) && length >= TWO_BYTES))
            return false;
        if (length >= TWO_BYTES)
            length = cursor_be(&rest, length == TWO_BYTES ? 2 : 8);
        const uint8_t *control = first & CONTROL ? cursor_take(&rest, length) : NULL;
        if (rest.overrun)
            break;
        *input = rest;
        if (first & CONTROL) {
            add_header(out, first, length);
            text_add_n(out, control, length);
            scrub_in_place(scrubber, out->data + out->length - length, length);
            continue;
        }
        websocket->opcode = first & OPCODE ? first & OPCODE : websocket->opcode;
        websocket->is_final = first & FINAL;
        websocket->left = length;
        pass_data(websocket, scrubber, input, out);
    }
    return true;
}
