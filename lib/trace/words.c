#include "trace/words.h"

#include <ctype.h>
#include <string.h>

void words_add_argument(struct words *words, const char *argument)
{
    text_addf(&words->command, "%s\n", argument);
}

/* Colours are left out, since each ends in a letter that would join the next word. */
void words_add_output(struct words *words, const char *bytes, size_t length)
{
    struct text *output = &words->output;
    for (size_t i = 0; i < length; i++) {
        const bool is_escape = bytes[i] == '\033';
        while (is_escape && i < length && !isalpha((unsigned char)bytes[i]))
            i++;
        text_add_n(output, is_escape || bytes[i] == '\0' ? " " : &bytes[i], 1);
    }
    if (output->length > 2 * (size_t)WORDS_KEPT) {
        memmove(output->data, output->data + output->length - WORDS_KEPT, WORDS_KEPT);
        text_truncate(output, WORDS_KEPT);
    }
}

void words_free(struct words *words)
{
    text_free(&words->command);
    text_free(&words->output);
}

static bool is_part(char c, const char *joiners)
{
    return c != '\0' && (isalnum((unsigned char)c) || c == '_' || strchr(joiners, c) != NULL);
}

/* Joiners that nothing follows, such as a full stop, do not lengthen a word. */
static bool has_word(const char *text, const char *word, const char *joiners)
{
    for (const char *at = text; *word != '\0' && (at = strstr(at, word)) != NULL; at++) {
        const char *after = at + strlen(word);
        const bool starts =
            at == text || !is_part(at[-1], joiners) || (at - text >= 3 && str_after(at - 3, "://"));
        if (starts && !is_part(after[strspn(after, joiners)], ""))
            return true;
    }
    return false;
}

static bool have(const struct words *words, const char *word, const char *joiners)
{
    return has_word(text_string(&words->output), word, joiners) ||
           has_word(text_string(&words->command), word, joiners);
}

bool words_have_name(const struct words *words, const char *name)
{
    return have(words, name, "");
}

bool words_have_host(const struct words *words, const char *host)
{
    return have(words, host, ".-");
}

bool words_have_path(const struct words *words, const char *path)
{
    return have(words, path, "./-");
}
