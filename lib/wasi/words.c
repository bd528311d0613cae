#include "wasi/words.h"

#include <string.h>

#include "base/cursor.h"
#include "base/text.h"

static char take(struct cursor *line)
{
    return (char)cursor_be(line, 1);
}

static bool next_is_one_of(struct cursor line, const char *set)
{
    return line.left > 0 && strchr(set, take(&line)) != NULL;
}

static int add_quoted(struct cursor *line, char quote, struct text *word, struct error *error)
{
    for (char c; (c = take(line)) != quote; text_add_n(word, &c, 1)) {
        if (line->overrun)
            return fail(error, "a %c is never closed", quote);
        if (c == '\\' && quote == '"' && next_is_one_of(*line, "\"\\$`"))
            c = take(line);
    }
    return 0;
}

static int add_word(struct cursor *line, struct strlist *words, struct error *error)
{
    AUTO_TEXT struct text word = {0};
    while (line->left > 0 && !next_is_one_of(*line, " \t")) {
        char c = take(line);
        if (c == '\'' || c == '"') {
            if (add_quoted(line, c, &word, error) < 0)
                return -1;
            continue;
        }
        if (c == '\\')
            c = take(line);
        if (line->overrun)
            return fail(error, "it ends in a backslash");
        text_add_n(&word, &c, 1);
    }
    strlist_add(words, text_string(&word));
    return 0;
}

int words_split(const char *line, size_t length, struct strlist *words, struct error *error)
{
    if (memchr(line, '\0', length) != NULL)
        return fail(error, "it has a NUL byte");
    for (struct cursor rest = cursor_over(line, length); rest.left > 0;) {
        if (next_is_one_of(rest, " \t"))
            take(&rest);
        else if (add_word(&rest, words, error) < 0)
            return -1;
    }
    return 0;
}
