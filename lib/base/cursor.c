#include "base/cursor.h"

#include <string.h>

struct cursor cursor_over(const void *bytes, size_t length)
{
    return (struct cursor){.next = bytes ? bytes : "", .left = length};
}

const uint8_t *cursor_take(struct cursor *cursor, size_t length)
{
    if (cursor->overrun || length > cursor->left) {
        cursor->overrun = true;
        cursor->left = 0;
        return NULL;
    }
    const uint8_t *bytes = cursor->next;
    cursor->next += length;
    cursor->left -= length;
    return bytes;
}

struct cursor cursor_slice(struct cursor *cursor, size_t length)
{
    const uint8_t *bytes = cursor_take(cursor, length);
    struct cursor slice = cursor_over(bytes, bytes ? length : 0);
    slice.overrun = bytes == NULL;
    return slice;
}

uint64_t cursor_be(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    uint64_t value = 0;
    for (size_t i = 0; bytes != NULL && i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

uint64_t cursor_le(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    uint64_t value = 0;
    for (size_t i = size; bytes != NULL && i > 0; i--)
        value = value << 8 | bytes[i - 1];
    return value;
}

const char *cursor_string(struct cursor *cursor)
{
    size_t length = cursor->left ? strnlen((const char *)cursor->next, cursor->left) : 0;
    return (const char *)cursor_take(cursor, length + 1);
}

uint32_t cursor_character(struct cursor *cursor)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    uint32_t c = (uint32_t)cursor_be(cursor, 1);
    if (c < 0x80)
        return c;
    unsigned more = c >= 0xf0 ? 3 : c >= 0xe0 ? 2 : 1;
    bool valid = c >= 0xc0 && c < 0xf8;
    c &= 0x3fU >> more;
    for (unsigned i = 0; i < more; i++) {
        uint32_t byte = (uint32_t)cursor_be(cursor, 1);
        valid &= (byte & 0xc0) == 0x80;
        c = c << 6 | (byte & 0x3f);
    }
    if (!valid || c < least[more] || c > 0x10ffff || (c >= 0xd800 && c < 0xe000))
        cursor_take(cursor, SIZE_MAX);
    return c;
}
