/* The syntax of git-config(1). */
#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "policy/git.h"

static const char *read_name(const char *next, struct text *name)
{
    text_truncate(name, 0);
    for (; isalnum((unsigned char)*next) || *next == '-'; next++)
        text_add_n(name, &(char){(char)tolower((unsigned char)*next)}, 1);
    return next;
}

static const char *read_header(const char *start, struct text *header, struct text *section)
{
    const char *next = read_name(start + 1, section);
    for (bool quoted = false; *next != '\0' && *next != '\n' && (quoted || *next != ']'); next++) {
        if (*next == '\\' && next[1] != '\0')
            next++;
        else if (*next == '"')
            quoted = !quoted;
    }
    next += *next == ']';
    text_truncate(header, 0);
    text_add_n(header, start, (size_t)(next - start));
    return next;
}

static const char *read_value(const char *next, struct text *value)
{
    size_t solid = 0;
    next += strspn(next, " \t");
    for (bool quoted = false; *next != '\0' && *next != '\n'; next++) {
        char c = *next;
        if (!quoted && (c == '#' || c == ';'))
            break;
        if (c == '"') {
            quoted = !quoted;
            continue;
        }
        bool escaped = c == '\\' && next[1] != '\0';
        if (escaped) {
            next += str_after(next, "\\\r\n") ? 2 : 1;
            if (*next == '\n')
                continue;
            const char *meaning = strchr("n\nt\tb\b", *next);
            c = *(meaning && isalpha((unsigned char)*next) ? meaning + 1 : next);
        }
        text_add_n(value, &c, 1);
        if (quoted || escaped || !isspace((unsigned char)c))
            solid = value->length;
    }
    text_truncate(value, solid);
    return next;
}

void git_config_each(const char *text, git_setting_handler *handler, void *context)
{
    AUTO_TEXT struct text header = {0};
    AUTO_TEXT struct text section = {0};
    if (str_after(text, "\xef\xbb\xbf"))
        text += 3;
    while (*(text += strspn(text, " \t\r\n")) != '\0') {
        if (*text == '[') {
            text = read_header(text, &header, &section);
            continue;
        }
        AUTO_TEXT struct text key = {0};
        AUTO_TEXT struct text value = {0};
        text = read_name(text, &key);
        text += strspn(text, " \t");
        if (*text == '=')
            text = read_value(text + 1, &value);
        else
            text_add(&value, "true");
        text += strcspn(text, "\n");
        if (key.length > 0)
            handler(context, &(struct git_setting){text_string(&header), text_string(&section),
                                                   key.data, text_string(&value)});
    }
}
