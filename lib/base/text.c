#include "base/text.h"

#include <ctype.h>
#include <endian.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/cursor.h"

enum {
    /* Most paths fit, so that few texts are moved as they grow. */
    FIRST_ROOM = 48,
};

void text_free(struct text *text)
{
    cleanup_free(&text->data);
    *text = (struct text){0};
}

const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

char *text_take(struct text *text)
{
    char *data = text->data ? text->data : str_copy("");
    *text = (struct text){0};
    return data;
}

void text_truncate(struct text *text, size_t length)
{
    if (length < text->length) {
        text->length = length;
        text->data[length] = '\0';
    }
}

void text_drop(struct text *text, size_t length)
{
    if (length >= text->length) {
        text_free(text);
    } else if (length > 0) {
        memmove(text->data, text->data + length, text->length - length);
        text_truncate(text, text->length - length);
    }
}

char *text_extend(struct text *text, size_t length)
{
    const size_t needed = text->length + length + 1;
    if (text->data == NULL || needed > text->capacity)
        text->data = vec_reserve(text->data, MAX(needed, FIRST_ROOM), &text->capacity, 1);
    text->length += length;
    text->data[text->length] = '\0';
    return text->data + text->length - length;
}

void text_add_n(struct text *text, const void *bytes, size_t length)
{
    char *space = text_extend(text, length);
    if (length > 0)
        memcpy(space, bytes, length);
}

void text_add(struct text *text, const char *string)
{
    text_add_n(text, string, strlen(string));
}

void text_add_le(struct text *text, uint64_t number, size_t size)
{
    number = htole64(number);
    text_add_n(text, &number, size);
}

void text_addf(struct text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (length < 0)
        return;
    va_start(args, format);
    vsnprintf(text_extend(text, (size_t)length), (size_t)length + 1, format, args);
    va_end(args);
}

/* The length of the well-formed UTF-8 sequence at `string`, or 0. */
static size_t decode(const char *string, uint32_t *point)
{
    struct cursor rest = cursor_over(string, strnlen(string, 4));
    *point = cursor_character(&rest);
    return rest.overrun ? 0 : (size_t)(rest.next - (const uint8_t *)string);
}

bool character_is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) || point == 0x61c || point == 0x200e ||
           point == 0x200f || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069);
}

/* The length of the character at `string` if a terminal may be shown it, else 0. */
static size_t printable_length(const char *string)
{
    uint32_t point;
    size_t length = decode(string, &point);
    return character_is_control(point) ? 0 : length;
}

void text_add_printable(struct text *text, const char *string)
{
    while (*string) {
        size_t length = printable_length(string);
        if (length > 0)
            text_add_n(text, string, length);
        else
            text_addf(text, "\\x%02x", (unsigned char)*string);
        string += length ? length : 1;
    }
}

void text_add_json(struct text *text, const char *string)
{
    text_add(text, "\"");
    while (*string) {
        uint32_t point;
        size_t length = decode(string, &point);
        if (length == 0)
            text_add(text, "\\ufffd");
        else if (character_is_control(point))
            text_addf(text, "\\u%04x", point);
        else if (point == '"' || point == '\\')
            text_addf(text, "\\%c", *string);
        else
            text_add_n(text, string, length);
        string += length ? length : 1;
    }
    text_add(text, "\"");
}

void text_add_shell(struct text *text, const char *string)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=/.,:@%";
    if (*string && *string != '=' && string[strspn(string, plain)] == '\0') {
        text_add(text, string);
        return;
    }
    text_add(text, "'");
    while (*string) {
        size_t length = printable_length(string);
        if (*string == '\'')
            text_add(text, "'\\''");
        else if (length > 0)
            text_add_n(text, string, length);
        else if (*string == '\n' || *string == '\t')
            /* Substitution would strip a newline, and dash has no $'...'. */
            text_add_n(text, string, 1);
        else
            text_addf(text, "'\"$(printf '\\%03o')\"'", (unsigned char)*string);
        string += length ? length : 1;
    }
    text_add(text, "'");
}

bool str_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

const char *str_after(const char *string, const char *prefix)
{
    while (*prefix != '\0' && *prefix == *string) {
        prefix++;
        string++;
    }
    return *prefix == '\0' ? string : NULL;
}

bool str_list_has(const char *list, char separator, const char *word)
{
    while (list != NULL) {
        const char *rest = str_after(list, word);
        if (rest != NULL && (*rest == separator || *rest == '\0'))
            return strchr(word, separator) == NULL;
        list = strchr(list, separator);
        if (list != NULL)
            list++;
    }
    return false;
}

char *str_trim(char *string)
{
    while (isspace((unsigned char)*string))
        string++;
    size_t length = strlen(string);
    while (length > 0 && isspace((unsigned char)string[length - 1]))
        string[--length] = '\0';
    return string;
}

uint64_t hash_bytes(const void *bytes, size_t length)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
    return hash;
}
