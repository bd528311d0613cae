#include "settings/toml.h"

#include <stdlib.h>
#include <string.h>

#define BARE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum {
    DEEPEST = 32
};

struct parser {
    const char *next;
    struct toml *toml;
    /* The key so far. */
    struct strlist key;
    unsigned depth;
    /* How many arrays are around what is being read. */
    unsigned arrays;
    /* The number of the array's table that is being read, and the last one given out. */
    size_t table;
    size_t tables;
};

static bool accept(struct parser *parser, const char *token)
{
    parser->next += strspn(parser->next, " \t");
    const char *rest = str_after(parser->next, token);
    parser->next = rest ? rest : parser->next;
    return rest != NULL;
}

static void skip_lines(struct parser *parser)
{
    while (*(parser->next += strspn(parser->next, " \t\r\n")) == '#') {
        parser->toml->has_comment = true;
        parser->next += strcspn(parser->next, "\n");
    }
}

static bool read_code_point(struct parser *parser, size_t digits, struct text *out)
{
    if (strspn(parser->next, "0123456789abcdefABCDEF") < digits)
        return false;
    AUTO_FREE char *hex = str_copy_n(parser->next, digits);
    unsigned long point = strtoul(hex, NULL, 16);
    parser->next += digits;
    if (point == 0 || point > 0x10ffff)
        return false;
    unsigned more = (unsigned)((point >= 0x80) + (point >= 0x800) + (point >= 0x10000));
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    text_addf(out, "%c", (int)(leads[more] | point >> 6 * more));
    while (more-- > 0)
        text_addf(out, "%c", (int)(0x80 | (point >> 6 * more & 0x3f)));
    return true;
}

/* After the backslash. */
static bool read_escape(struct parser *parser, bool long_string, struct text *out)
{
    static const char escapes[] = "btnfre\"\\";
    if (long_string && parser->next[strspn(parser->next, " \t\r")] == '\n') {
        parser->next += strspn(parser->next, " \t\r\n");
        return true;
    }
    char c = *parser->next;
    if (c == '\0')
        return false;
    parser->next++;
    if (c == 'x' || c == 'u' || c == 'U')
        return read_code_point(parser, c == 'x' ? 2 : c == 'u' ? 4 : 8, out);
    const char *escape = strchr(escapes, c);
    if (escape != NULL)
        text_add_n(out, &"\b\t\n\f\r\x1b\"\\"[escape - escapes], 1);
    return escape != NULL;
}

static bool read_string(struct parser *parser, struct text *out)
{
    const char quote[] = {*parser->next, '\0'};
    size_t marks = strspn(parser->next, quote) >= 3 ? 3 : 1;
    parser->next += marks;
    if (marks == 3)
        parser->next = str_after(parser->next, "\n") ?: str_after(parser->next, "\r\n") ?: parser->next;
    for (;;) {
        size_t run = strspn(parser->next, quote);
        if (run >= marks) {
            /* A long string may end in quotes of its own. */
            size_t own = marks == 3 ? run - 3 : 0;
            text_add_n(out, parser->next, own);
            parser->next += own + marks;
            return own <= 2;
        }
        char c = *parser->next;
        if (c == '\0' || (c == '\n' && marks == 1))
            return false;
        parser->next++;
        if (c != '\\' || *quote == '\'')
            text_add_n(out, &c, c != '\r' || *parser->next != '\n');
        else if (!read_escape(parser, marks == 3, out))
            return false;
    }
}

static bool at_string(struct parser *parser)
{
    parser->next += strspn(parser->next, " \t");
    return *parser->next == '"' || *parser->next == '\'';
}

static bool read_key(struct parser *parser)
{
    do {
        AUTO_TEXT struct text part = {0};
        if (!at_string(parser)) {
            text_add_n(&part, parser->next, strspn(parser->next, BARE));
            parser->next += part.length;
            if (part.length == 0)
                return false;
        } else if (!read_string(parser, &part)) {
            return false;
        }
        strlist_adopt(&parser->key, text_take(&part));
    } while (parser->key.count < DEEPEST && accept(parser, "."));
    return true;
}

static void shorten_key(struct parser *parser, size_t count)
{
    while (parser->key.count > count) {
        free(parser->key.items[--parser->key.count]);
        parser->key.items[parser->key.count] = NULL;
    }
}

static bool read_item(struct parser *parser, struct toml_value *value)
{
    AUTO_TEXT struct text text = {0};
    bool is_string = at_string(parser);
    if (is_string && !read_string(parser, &text))
        return false;
    if (!is_string) {
        text_add_n(&text, parser->next, strspn(parser->next, BARE "+.:"));
        parser->next += text.length;
        if (text.length == 0)
            return false;
    }
    vec_push(&value->items, (struct toml_item){text_take(&text), is_string});
    return true;
}

static bool read_value(struct parser *parser);

static bool read_pair(struct parser *parser)
{
    size_t count = parser->key.count;
    bool valid = read_key(parser) && accept(parser, "=") && read_value(parser);
    shorten_key(parser, count);
    return valid;
}

static bool read_element(struct parser *parser, struct toml_value *array)
{
    if (*parser->next != '[' && *parser->next != '{')
        return read_item(parser, array);
    array->is_nested = true;
    parser->arrays++;
    const size_t outer = parser->table;
    parser->table = ++parser->tables;
    bool valid = read_value(parser);
    parser->table = outer;
    parser->arrays--;
    return valid;
}

/* The elements of `array`, or without one the pairs of an inline table. */
static bool read_list(struct parser *parser, struct toml_value *array)
{
    const char *end = array ? "]" : "}";
    if (++parser->depth > DEEPEST)
        return false;
    for (bool more = true; skip_lines(parser), !accept(parser, end);) {
        if (!more || !(array ? read_element(parser, array) : read_pair(parser)))
            return false;
        skip_lines(parser);
        more = accept(parser, ",");
    }
    parser->depth--;
    return true;
}

static bool read_value(struct parser *parser)
{
    if (accept(parser, "{"))
        return read_list(parser, NULL);
    struct toml_value value = {
        .is_array = accept(parser, "["), .is_nested = parser->arrays > 0, .table = parser->table};
    bool valid = value.is_array ? read_list(parser, &value) : read_item(parser, &value);
    strlist_add_all(&value.key, parser->key.items);
    vec_push(&parser->toml->values, value);
    return valid;
}

static bool read_line(struct parser *parser)
{
    if (!accept(parser, "["))
        return read_pair(parser);
    shorten_key(parser, 0);
    parser->arrays = accept(parser, "[");
    parser->table = parser->arrays ? ++parser->tables : 0;
    return read_key(parser) && accept(parser, parser->arrays ? "]]" : "]");
}

void toml_parse(const char *text, struct toml *toml)
{
    struct parser parser = {str_after(text, "\xef\xbb\xbf") ?: text, toml};
    while (skip_lines(&parser), *parser.next != '\0' && !toml->invalid) {
        toml->invalid =
            !read_line(&parser) || strchr("#\r\n", parser.next[strspn(parser.next, " \t")]) == NULL;
    }
    strlist_free(&parser.key);
}

void toml_free(struct toml *toml)
{
    vec_each (value, &toml->values) {
        vec_each (item, &value->items)
            free(item->text);
        free(value->items.items);
        strlist_free(&value->key);
    }
    free(toml->values.items);
}

void toml_add_string(struct text *text, const char *string)
{
    text_add(text, "\"");
    for (const char *c = string; *c != '\0'; c++) {
        if ((unsigned char)*c < ' ' || strchr("\"\\\x7f", *c) != NULL)
            text_addf(text, "\\u%04x", (unsigned)*c);
        else
            text_add_n(text, c, 1);
    }
    text_add(text, "\"");
}
