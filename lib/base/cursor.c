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
