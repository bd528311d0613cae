#include "pull/challenge.h"

#include <string.h>
#include <strings.h>

static bool next_is(const struct cursor *cursor, const char *set)
{
    struct cursor ahead = *cursor;
    const int byte = (int)cursor_be(&ahead, 1);
    return byte != 0 && strchr(set, byte) != NULL;
}

static void skip(struct cursor *cursor, const char *set)
{
    while (next_is(cursor, set))
        cursor_take(cursor, 1);
}

static void read_until(struct cursor *cursor, const char *set, struct text *word)
{
    while (cursor->left > 0 && !next_is(cursor, set))
        text_add_n(word, cursor_take(cursor, 1), 1);
}

static void read_value(struct cursor *cursor, struct text *value)
{
    if (!next_is(cursor, "\"")) {
        read_until(cursor, ", \t\r\n", value);
        return;
    }
    cursor_take(cursor, 1);
    for (;;) {
        read_until(cursor, "\"\\", value);
        if (cursor_be(cursor, 1) != '\\' || cursor->left == 0)
            return;
        text_add_n(value, cursor_take(cursor, 1), 1);
    }
}

void challenge_parse(struct cursor value, struct challenge *challenge)
{
    bool in_bearer = false;
    for (skip(&value, ", \t\r\n"); value.left > 0; skip(&value, ", \t\r\n")) {
        AUTO_TEXT struct text word = {0};
        AUTO_TEXT struct text ignored = {0};
        read_until(&value, "=, \t\r\n", &word);
        skip(&value, " \t");
        const char *name = text_string(&word);
        if (!next_is(&value, "=")) {
            in_bearer = !challenge->bearer && strcasecmp(name, "bearer") == 0;
            challenge->bearer |= in_bearer;
            challenge->basic |= strcasecmp(name, "basic") == 0;
            continue;
        }
        cursor_take(&value, 1);
        skip(&value, " \t");
        struct text *wanted = strcasecmp(name, "realm") == 0     ? &challenge->realm
                              : strcasecmp(name, "service") == 0 ? &challenge->service
                                                                 : NULL;
        read_value(&value, in_bearer && wanted && wanted->length == 0 ? wanted : &ignored);
    }
}

void challenge_free(struct challenge *challenge)
{
    text_free(&challenge->realm);
    text_free(&challenge->service);
    *challenge = (struct challenge){0};
}

bool token_is_safe(const char *token)
{
    for (const char *next = token; *next != '\0'; next++) {
        if ((unsigned char)*next <= ' ' || (unsigned char)*next > '~')
            return false;
    }
    return *token != '\0';
}
