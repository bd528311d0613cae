#include "git/config.h"

#include <stdlib.h>
#include <string.h>

#include "git/layout.h"

/* git's classes of characters are its own: no locale, and no form feed or vertical tab. */
#define BLANKS " \t\r"

struct reader {
    const char *next;
    bool ended;
};

/* CRLF is a newline, and so is the end of the text. */
static char take(struct reader *reader)
{
    if (*reader->next == '\0') {
        reader->ended = true;
        return '\n';
    }
    if (reader->next[0] == '\r' && reader->next[1] == '\n')
        reader->next++;
    return *reader->next++;
}

static bool is_blank(char c)
{
    return strchr(BLANKS, c) != NULL;
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool is_in_name(char c)
{
    return is_letter(c) || (c >= '0' && c <= '9') || c == '-';
}

static void add_lower(struct text *text, char c)
{
    text_add_n(text, &(char){(char)(is_letter(c) ? c | 0x20 : c)}, 1);
}

static bool read_subsection(struct reader *reader, struct text *stem)
{
    char c;
    while (is_blank(c = take(reader)))
        continue;
    if (c != '"')
        return false;
    text_add(stem, ".");
    while ((c = take(reader)) != '"') {
        if (c == '\\')
            c = take(reader);
        if (c == '\n')
            return false;
        text_add_n(stem, &c, 1);
    }
    return take(reader) == ']';
}

/* After the "[". The stem is the section, and any subsection after a dot. */
static bool read_header(struct reader *reader, struct text *stem)
{
    char c;
    text_truncate(stem, 0);
    while (is_in_name(c = take(reader)) || c == '.')
        add_lower(stem, c);
    if (is_blank(c) ? !read_subsection(reader, stem) : c != ']' || stem->length == 0)
        return false;
    const char *rest = reader->next + strspn(reader->next, BLANKS);
    if (*rest == '\n')
        reader->next = rest + 1;
    return true;
}

/* Before 2.45, git reads each unquoted tab within a value as a space. */
static bool read_value(struct reader *reader, struct text *value)
{
    static const char escapes[] = "ntb\\\"";
    bool quoted = false;
    bool comment = false;
    size_t solid = 0;
    for (char c; (c = take(reader)) != '\n';) {
        comment |= !quoted && (c == '#' || c == ';');
        if (comment)
            continue;
        if (!quoted && is_blank(c)) {
            text_add_n(value, &c, value->length > 0);
            continue;
        }
        if (c == '"') {
            quoted = !quoted;
        } else if (c != '\\') {
            text_add_n(value, &c, 1);
        } else if ((c = take(reader)) != '\n') {
            const char *escape = strchr(escapes, c);
            if (escape == NULL)
                return false;
            text_add_n(value, &"\n\t\b\\\""[escape - escapes], 1);
        }
        solid = value->length;
    }
    text_truncate(value, solid);
    return !quoted;
}

static bool read_setting(struct reader *reader, char c, struct text *key, char **value)
{
    for (; is_in_name(c); c = take(reader))
        add_lower(key, c);
    while (c == ' ' || c == '\t')
        c = take(reader);
    if (c == '\n')
        return true;
    AUTO_TEXT struct text text = {0};
    if (c != '=' || !read_value(reader, &text))
        return false;
    *value = text_take(&text);
    return true;
}

void git_config_parse(const char *text, struct git_config *config)
{
    AUTO_TEXT struct text stem = {0};
    struct reader reader = {str_after(text, "\xef\xbb\xbf") ? text + 3 : text};
    while (!reader.ended) {
        struct git_entry entry = {.start = (size_t)(reader.next - text)};
        char c = take(&reader);
        if (c == '#' || c == ';')
            reader.next += strcspn(reader.next, "\n");
        if (c == '#' || c == ';' || c == '\n' || is_blank(c))
            continue;

        AUTO_TEXT struct text key = {0};
        if (c == '[' ? !read_header(&reader, &stem)
                     : !is_letter(c) || !read_setting(&reader, c, &key, &entry.value)) {
            config->bad_line = 1;
            for (size_t i = 0; i < entry.start; i++)
                config->bad_line += text[i] == '\n';
            return;
        }
        const char *dot = strchrnul(text_string(&stem), '.');
        entry.section = str_copy_n(text_string(&stem), (size_t)(dot - text_string(&stem)));
        entry.subsection = *dot ? str_copy(dot + 1) : NULL;
        entry.key = text_take(&key);
        entry.end = (size_t)(reader.next - text);
        vec_push(&config->entries, entry);
    }
}

void git_config_free(struct git_config *config)
{
    vec_each (entry, &config->entries) {
        free(entry->section);
        free(entry->subsection);
        free(entry->key);
        free(entry->value);
    }
    free(config->entries.items);
    *config = (struct git_config){0};
}

void git_config_each(const char *text, git_setting_handler *handler, void *context)
{
    AUTO_GIT_CONFIG struct git_config config = {0};
    git_config_parse(text, &config);
    vec_each (entry, &config.entries) {
        if (*entry->key != '\0')
            handler(context, &(struct git_setting){entry->subsection, entry->section, entry->key,
                                                   entry->value ? entry->value : "true"});
    }
}

bool git_entry_is(const struct git_entry *entry, const char *name)
{
    const char *rest = str_after(name, entry->section);
    rest = rest ? str_after(rest, entry->subsection ? ".*." : ".") : NULL;
    return rest != NULL && str_equal(rest, entry->key);
}

char *git_entry_name(const struct git_entry *entry)
{
    if (entry->subsection != NULL)
        return str_format("%s.%s.%s", entry->section, entry->subsection, entry->key);
    return str_format("%s%s%s", entry->section, *entry->section ? "." : "", entry->key);
}

int git_config_boolean(const char *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1", ""};
    for (size_t i = 0; value != NULL && i < COUNT_OF(words); i++) {
        if (strcasecmp(value, words[i]) == 0)
            return (int)(i % 2);
    }
    return value ? -1 : 1;
}

void git_config_add_header(struct text *text, const char *section, const char *subsection)
{
    text_addf(text, subsection ? "[%s \"" : "[%s", section);
    for (const char *c = subsection; c != NULL && *c != '\0'; c++)
        text_addf(text, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
    text_add(text, subsection ? "\"]\n" : "]\n");
}

void git_config_add_setting(struct text *text, const char *key, const char *value)
{
    static const char escaped[] = "\n\t\b\\\"";
    if (value == NULL) {
        text_addf(text, "\t%s\n", key);
        return;
    }
    bool quoted = *value == ' ' || (*value != '\0' && value[strlen(value) - 1] == ' ') ||
                  strpbrk(value, "#;\r\v\f") != NULL;
    text_addf(text, "\t%s = %s", key, quoted ? "\"" : "");
    for (const char *c = value; *c != '\0'; c++) {
        const char *escape = strchr(escaped, *c);
        if (escape != NULL)
            text_addf(text, "\\%c", "ntb\\\""[escape - escaped]);
        else
            text_add_n(text, c, 1);
    }
    text_add(text, quoted ? "\"\n" : "\n");
}
