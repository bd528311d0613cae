/*
 * The one way to read outside bytes. A read past the end gives zeroes and marks the cursor as
 * overrun, for good, so a parser may read a whole header and check once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *next;
    size_t left;
    bool overrun;
};

struct cursor cursor_over(const void *bytes, size_t length);
/* The next `length` bytes, or NULL. */
const uint8_t *cursor_take(struct cursor *cursor, size_t length);
/* A cursor over the next `length` bytes; an overrun one if there are fewer. */
struct cursor cursor_slice(struct cursor *cursor, size_t length);
/* An unsigned integer of 1 to 8 bytes, big-endian or little-endian. */
uint64_t cursor_be(struct cursor *cursor, size_t size);
uint64_t cursor_le(struct cursor *cursor, size_t size);
/* A string that ends in a NUL before the end, or NULL. */
const char *cursor_string(struct cursor *cursor);
/* The next character. Bytes that are not well-formed UTF-8 overrun the cursor. */
uint32_t cursor_character(struct cursor *cursor);
