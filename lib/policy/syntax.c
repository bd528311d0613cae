/*
 * inih tells sections, keys and comments apart. Its line length, continuation lines and inline
 * comments are fixed when it is built, and differ among distributions, so it sees one unindented
 * line at a time, cut to a length that every build takes, and the value comes from the whole line.
 */
#include "policy/syntax.h"

#include <ctype.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "policy/names.h"
#include "policy/values.h"

enum {
    HEAD_LENGTH = 150
};

struct parser {
    const char *section;
    char *line;
    struct rule rule;
    bool found;
    bool failed;
    struct error *error;
};

/* What editors and web pages leave around words: no-break and zero-width spaces, and the BOM. */
static const char *const invisible[] = {"\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf"};

static char *trim(char *string)
{
    size_t before;
    do {
        string = str_trim(string);
        before = strlen(string);
        for (size_t i = 0; i < COUNT_OF(invisible) && *string != '\0'; i++) {
            size_t size = strlen(invisible[i]);
            while (str_after(string, invisible[i]))
                string += size;
            for (size_t end = strlen(string);
                 end >= size && str_equal(string + end - size, invisible[i]); end -= size)
                string[end - size] = '\0';
        }
    } while (strlen(string) < before);
    return string;
}

static bool starts_comment(const char *string)
{
    return *string == '#' || *string == ';';
}

/* Where the comment after a value starts, or its end; NULL if a quote is left open. */
static char *find_comment(char *value, enum key key)
{
    char *next = value + (*value == '-');
    if (key == KEY_SET && *next != '"' && *next != '\'' && strchr(next, '=') != NULL) {
        next = strchr(next, '=') + 1;
        if (strchr("\"'", next[strspn(next, " \t")]) != NULL)
            next += strspn(next, " \t");
    }
    if (*next == '"' || *next == '\'') {
        next = strchr(next + 1, *next);
        if (next == NULL)
            return NULL;
    }
    while (*next != '\0' &&
           !(starts_comment(next) && (next == value || isspace((unsigned char)next[-1]))))
        next++;
    return next;
}

static int read_value(char *value, struct rule *rule, struct error *error)
{
    const char *start = value + (*value == '-');
    if (str_after(start, "\xe2\x80\x9c") || str_after(start, "\xe2\x80\x98"))
        return fail(error, "the value has typographic quotes; use \" or '");
    char *comment = find_comment(value, rule->key);
    if (comment == NULL)
        return fail(error, "a quote is not closed");
    AUTO_FREE char *bare = str_copy_n(value, (size_t)(comment - value));
    char *clean = trim(bare);
    if (*clean == '\0')
        return fail(error, "'%s' has no value", key_specs[rule->key].name);

    bool quoted = strchr("\"'", clean[strlen(clean) - 1]) != NULL;
    if (*comment != '\0' && !quoted && rule->key == KEY_SET && comment[1] != '\0' &&
        !isspace((unsigned char)comment[1]))
        return fail(error, "'%c' may start a comment or be part of the value; quote the value",
                    *comment);
    if (*comment != '\0' && !quoted)
        rule->with_comment = str_copy(start);
    if (!key_specs[rule->key].list)
        value_unquote(clean);
    rule->value = str_copy(clean);
    return 0;
}

static int read_section(struct parser *parser, const char *section)
{
    const char *bracket = strchr(parser->line, ']');
    const char *rest = bracket ? bracket + 1 + strspn(bracket + 1, " \t") : parser->line;
    if (*rest != '\0' && !starts_comment(rest))
        return fail(parser->error, "text follows the section's name; put it on a line of its own");
    AUTO_FREE char *name = str_copy(section);
    return key_find_section(trim(name), &parser->section, parser->error);
}

static int read_rule(struct parser *parser, const char *given)
{
    AUTO_FREE char *name = str_copy(given);
    if (key_find(parser->section, trim(name), &parser->rule.key, parser->error) < 0 ||
        read_value(trim(parser->line + strcspn(parser->line, "=:") + 1), &parser->rule,
                   parser->error) < 0)
        return -1;
    parser->found = true;
    return 0;
}

static int on_pair(void *context, const char *section, const char *name, const char *value)
{
    struct parser *parser = context;
    if (name == NULL || value == NULL)
        return name == NULL;
    parser->failed =
        (*parser->line == '[' ? read_section(parser, section) : read_rule(parser, name)) < 0;
    return !parser->failed;
}

static int parse_line(struct parser *parser)
{
    /* inih reports a section only along with a key. */
    AUTO_TEXT struct text head = {0};
    text_add_n(&head, parser->line, strnlen(parser->line, HEAD_LENGTH));
    if (*parser->line == '[')
        text_add(&head, "\nkey=");
    parser->found = false;
    if (ini_parse_string(head.data, on_pair, parser) == 0)
        return 0;
    if (*parser->line == '[' && strchr(parser->line, ']') == NULL)
        return fail(parser->error, "the section's name lacks its ']'");
    return parser->failed
               ? -1
               : fail(parser->error, "expected 'key = value' or '[section]', one a line");
}

int syntax_parse(const char *text, size_t length, rule_handler *handler, void *context,
                 unsigned *line, struct error *error)
{
    struct parser parser = {.error = error};
    const char *end = text + length;
    *line = 1;
    if (length >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
        return fail(error, "the file is UTF-16; save it as UTF-8");
    for (; text < end; (*line)++) {
        const char *stop = text;
        while (stop < end && *stop != '\n' && *stop != '\r' && *stop != '\0')
            stop++;
        if (stop < end && *stop == '\0')
            return fail(error, "a NUL byte; save the file as UTF-8 text");
        AUTO_FREE char *copy = str_copy_n(text, (size_t)(stop - text));
        text = stop + (stop < end) + (end - stop >= 2 && stop[0] == '\r' && stop[1] == '\n');

        parser.line = trim(copy);
        parser.rule = (struct rule){.line = *line};
        if (parse_line(&parser) < 0 || (parser.found && handler(context, &parser.rule, error) < 0))
            return -1;
    }
    return 0;
}
