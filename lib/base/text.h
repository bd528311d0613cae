/* A growing string, and the ways to put somebody else's text in one so that it stays text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

/* All zeroes is empty. After any addition, data ends in a NUL. */
struct text {
    char *data;
    size_t length;
    size_t capacity;
};

void text_free(struct text *text);
#define AUTO_TEXT __attribute__((cleanup(text_free)))

/* The contents, never NULL. */
const char *text_string(const struct text *text);
/* Hands the contents to the caller, and leaves the text empty. */
char *text_take(struct text *text) __attribute__((returns_nonnull));
void text_truncate(struct text *text, size_t length);
/* Removes that many bytes from the front. With the last one it frees the text. */
void text_drop(struct text *text, size_t length);
/* Adds that many bytes for the caller to fill in, and gives the first. */
char *text_extend(struct text *text, size_t length) __attribute__((returns_nonnull));

void text_add(struct text *text, const char *string);
void text_add_n(struct text *text, const void *bytes, size_t length);
/* An unsigned integer in `size` bytes, as cursor_le reads it. */
void text_add_le(struct text *text, uint64_t number, size_t size);
void text_addf(struct text *text, const char *format, ...) PRINTF_LIKE(2);

/* Controls, line separators and direction marks: what must not reach a terminal. */
bool character_is_control(uint32_t point);
/* For a terminal: controls, direction overrides and bytes that are not UTF-8 become \xNN. */
void text_add_printable(struct text *text, const char *string);
/* A JSON string with its quotes. A byte that is not UTF-8 becomes U+FFFD. */
void text_add_json(struct text *text, const char *string);
/* One word for a POSIX shell, safe to print. */
void text_add_shell(struct text *text, const char *string);

bool str_equal(const char *a, const char *b);
/* What follows the prefix, or NULL if the string does not start with it. */
const char *str_after(const char *string, const char *prefix);
/* Whether `word` is an item of a list such as "a,b,c". A NULL list is empty. */
bool str_list_has(const char *list, char separator, const char *word);
/* Cuts white space off both ends, in place. */
char *str_trim(char *string);
/* FNV-1a: for names and tables, not against an adversary. */
uint64_t hash_bytes(const void *bytes, size_t length);
