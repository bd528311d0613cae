#include "base/base64.h"

#include <string.h>

#include "base/cursor.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_add(struct text *text, const void *bytes, size_t length)
{
    text_add(text, "");
    for (struct cursor rest = cursor_over(bytes, length); rest.left > 0;) {
        const size_t size = rest.left < 3 ? rest.left : 3;
        const uint64_t group = cursor_be(&rest, size) << 8 * (3 - size);
        for (size_t i = 0; i < 4; i++)
            text_add_n(text, i <= size ? &alphabet[group >> (18 - 6 * i) & 63] : "=", 1);
    }
}

bool base64_add_decoded(struct text *text, const void *digits, size_t length)
{
    const size_t start = text->length;
    uint32_t group = 0;
    unsigned bits = 0;
    text_add(text, "");
    for (struct cursor rest = cursor_over(digits, length); rest.left > 0;) {
        const char *digit = memchr(alphabet, (int)cursor_be(&rest, 1), sizeof(alphabet) - 1);
        if (digit == NULL)
            break;
        group = (group << 6 | (uint32_t)(digit - alphabet)) & 0xffff;
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            text_add_le(text, group >> bits & 0xff, 1);
        }
    }
    AUTO_TEXT struct text again = {0};
    base64_add(&again, text->data + start, text->length - start);
    return again.length == length && (length == 0 || memcmp(again.data, digits, length) == 0);
}
