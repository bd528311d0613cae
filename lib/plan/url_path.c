#include "plan/url_path.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool is_escape(const char *string, size_t left)
{
    return left > 2 && *string == '%' && isxdigit((unsigned char)string[1]) &&
           isxdigit((unsigned char)string[2]);
}

void url_unescape(struct text *text, const char *string, size_t length)
{
    text_add(text, "");
    for (size_t i = 0; i < length; i++) {
        char byte = string[i];
        if (is_escape(string + i, length - i)) {
            byte = (char)strtol((char[]){string[i + 1], string[i + 2], '\0'}, NULL, 16);
            i += 2;
        }
        text_add_n(text, &byte, 1);
    }
}

/* Java's servers drop a segment's parameters, so that "..;x" is "..". */
static bool is_plain_segment(const char *segment)
{
    const size_t length = strcspn(segment, "/;");
    return strspn(segment, ". ") < length || *segment == '\0';
}

bool url_path_decode(const char *path, struct text *decoded)
{
    url_unescape(decoded, path, strlen(path));
    for (size_t i = 0; i < decoded->length; i++) {
        const char *at = decoded->data + i;
        if (iscntrl((unsigned char)*at) || *at == '\\' || is_escape(at, decoded->length - i) ||
            (*at == '/' && !is_plain_segment(at + 1)))
            return false;
    }
    return *path == '/' && strchr(path, '#') == NULL;
}

/* One pass a character of the glob, so that no path takes long. */
bool url_path_matches(const char *glob, const char *path, bool ignores_case)
{
    const size_t length = strlen(path);
    /* Whether the glob so far matches the first i characters. */
    AUTO_FREE bool *reaches = mem_alloc(length + 1);
    reaches[0] = true;
    for (; *glob != '\0'; glob++) {
        if (reaches[length] && str_equal(glob, "/**"))
            return true;
        if (*glob == '*') {
            const bool crosses = glob[1] == '*';
            glob += crosses;
            for (size_t i = 1; i <= length; i++)
                reaches[i] |= reaches[i - 1] && (crosses || path[i - 1] != '/');
            continue;
        }
        for (size_t i = length; i > 0; i--)
            reaches[i] = reaches[i - 1] && (ignores_case ? strncasecmp(glob, path + i - 1, 1) == 0
                                                         : *glob == path[i - 1]);
        reaches[0] = false;
    }
    return reaches[length];
}
