#include "rules.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct rule {
    const char *function;
    enum severity severity;
    const char *message;
} rules[] = {
    {"gets", ERROR, "gets cannot be used safely; use fgets"},
    {"mktemp", ERROR, "mktemp races with other processes; use mkstemp"},
    {"sprintf", WARNING, "sprintf has no bound; use snprintf"},
    {"strcat", WARNING, "strcat has no bound"},
    {"strcpy", WARNING, "strcpy has no bound"},
};

static void *resize(void *block, size_t size)
{
    block = realloc(block, size);
    if (block == NULL)
        abort();
    return block;
}

static int is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static int starts(const char *at, const char *end, const char *prefix)
{
    return (size_t)(end - at) >= strlen(prefix) && memcmp(at, prefix, strlen(prefix)) == 0;
}

/* The end of the comment, literal, word or single character at `at`. */
static const char *token_end(const char *at, const char *end)
{
    const char *next = at + 1;
    if (starts(at, end, "/*") || starts(at, end, "//")) {
        const char *closer = *next++ == '*' ? "*/" : "\n";
        while (next < end && !starts(next, end, closer))
            next++;
        next += strlen(closer);
    } else if (*at == '"' || *at == '\'') {
        while (next < end && *next != *at)
            next += *next == '\\' ? 2 : 1;
        next++;
    } else if (is_word(*at)) {
        while (next < end && is_word(*next))
            next++;
    }
    return next < end ? next : end;
}

static const struct rule *broken_rule(const char *word, const char *after, const char *end)
{
    size_t length = (size_t)(after - word);
    while (after < end && isspace((unsigned char)*after))
        after++;
    if (!starts(after, end, "("))
        return NULL;
    for (size_t i = 0; i < sizeof(rules) / sizeof(*rules); i++) {
        if (strlen(rules[i].function) == length && starts(word, end, rules[i].function))
            return &rules[i];
    }
    return NULL;
}

struct findings lint_source(const char *source, size_t length)
{
    struct findings found = {0};
    const char *end = source + length;
    uint32_t line = 1;
    for (const char *at = source; at < end;) {
        const char *next = token_end(at, end);
        const struct rule *rule = is_word(*at) ? broken_rule(at, next, end) : NULL;
        if (rule != NULL) {
            found.items = resize(found.items, (found.count + 1) * sizeof(*found.items));
            found.items[found.count++] =
                (struct finding){line, rule->severity, rule->message, strlen(rule->message)};
        }
        for (; at < next; at++)
            line += *at == '\n';
    }
    return found;
}

int lint_file(const char *path, struct findings *findings)
{
    FILE *file = fopen(path, "r");
    if (file == NULL)
        return -1;
    char *source = NULL;
    size_t length = 0;
    for (size_t room = 16384; !feof(file) && !ferror(file); room *= 2) {
        source = resize(source, room);
        length += fread(source + length, 1, room - length, file);
    }
    int status = ferror(file) ? -1 : 0;
    if (status == 0)
        *findings = lint_source(source, length);
    free(source);
    fclose(file);
    return status;
}

const char *severity_name(const struct finding *finding)
{
    return finding->severity == ERROR ? "error" : "warning";
}
