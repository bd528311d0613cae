#include "policy/redact.h"

#include <string.h>

void redact_urls(struct text *out, const char *string)
{
    for (const char *mark; (mark = strstr(string, "://")) != NULL;) {
        const char *authority = mark + 3;
        text_add_n(out, string, (size_t)(authority - string));
        const char *at = memrchr(authority, '@', strcspn(authority, "/ \t\n\""));
        string = at ? at + 1 : authority;
    }
    text_add(out, string);
}

/* Looks at every word that comes before an "=", so also inside TOML's inline tables. */
static bool names_secret(const char *line)
{
    static const char *const words[] = {"auth",       "token", "password", "passwd",     "secret",
                                        "credential", "otp",   "key",      "client-cert"};
    for (const char *equals = line; (equals = strchr(equals, '=')) != NULL; equals++) {
        const char *end = equals;
        while (end > line && strchr(" \t\"'", end[-1]) != NULL)
            end--;
        const char *start = end;
        while (start > line && strchr(" \t:/{,=", start[-1]) == NULL)
            start--;
        AUTO_FREE char *key = str_copy_n(start, (size_t)(end - start));
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            const char *found = strcasestr(key, words[i]);
            if (found != NULL && strncasecmp(found, "author", 6) != 0)
                return true;
        }
    }
    return strcasestr(line, "authorization") != NULL;
}

bool redact_settings(struct text *out, const char *settings)
{
    bool changed = false;
    /* After a secret, until the next key: the lines that continue its value. */
    bool dropping = false;
    while (*settings != '\0') {
        size_t length = strcspn(settings, "\n");
        AUTO_FREE char *line = str_copy_n(settings, length);
        settings += length + (settings[length] == '\n');

        const char *first = line + strspn(line, " \t");
        AUTO_TEXT struct text clean = {0};
        redact_urls(&clean, line);
        bool secret = names_secret(clean.data);
        const char *equals = strchr(first, '=');
        bool starts_anew =
            *first == '[' || (equals != NULL && equals[1] != '\0' && equals[1] != '=');
        dropping = secret || (dropping && !starts_anew);
        changed |= secret || clean.length < length;
        if (!dropping && *first != '#' && *first != ';')
            text_addf(out, "%s\n", clean.data);
    }
    return changed;
}
