/* The file is TOML, of which it uses tables, strings, booleans and arrays of strings. */
#include "pull/registries.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

struct scanner {
    struct cursor cursor;
    unsigned line;
};

static int peek(const struct scanner *scanner)
{
    struct cursor ahead = scanner->cursor;
    return (int)cursor_be(&ahead, 1);
}

static bool take(struct scanner *scanner, int byte)
{
    return peek(scanner) == byte && cursor_take(&scanner->cursor, 1) != NULL;
}

static void skip_blank(struct scanner *scanner)
{
    for (bool in_comment = false; scanner->cursor.left > 0; cursor_take(&scanner->cursor, 1)) {
        const int byte = peek(scanner);
        in_comment = byte == '#' || (in_comment && byte != '\n');
        if (!in_comment && byte != ' ' && byte != '\t' && byte != '\r' && byte != '\n')
            return;
        scanner->line += byte == '\n';
    }
}

/* A quoted string or a bare word, and the blanks after it. */
static bool read_word(struct scanner *scanner, struct text *word)
{
    const int quote = take(scanner, '"') ? '"' : take(scanner, '\'') ? '\'' : 0;
    while (peek(scanner) != quote && !strchr(quote ? "\n" : " \t\r\n#=,[]{}", peek(scanner))) {
        if (quote == '"' && take(scanner, '\\') && peek(scanner) != '"' && peek(scanner) != '\\')
            return false;
        text_add_n(word, cursor_take(&scanner->cursor, 1), 1);
    }
    if (quote ? !take(scanner, quote) : word->length == 0)
        return false;
    skip_blank(scanner);
    return true;
}

static bool read_values(struct scanner *scanner, struct strlist *values)
{
    const bool is_array = take(scanner, '[');
    do {
        skip_blank(scanner);
        if (is_array && take(scanner, ']'))
            return true;
        AUTO_TEXT struct text word = {0};
        if (!read_word(scanner, &word))
            return false;
        strlist_add(values, text_string(&word));
    } while (is_array && take(scanner, ','));
    return !is_array || take(scanner, ']');
}

static struct registry_rule *last_rule(struct registries *registries)
{
    return registries->rules.count ? &registries->rules.items[registries->rules.count - 1] : NULL;
}

static bool read_table(struct scanner *scanner, struct registries *registries, struct text *table)
{
    const bool is_array = take(scanner, '[');
    text_truncate(table, 0);
    skip_blank(scanner);
    if (!read_word(scanner, table) || !take(scanner, ']') || (is_array && !take(scanner, ']')))
        return false;
    if (str_equal(text_string(table), "registry"))
        vec_push(&registries->rules, (struct registry_rule){0});
    if (str_equal(text_string(table), "registry.mirror")) {
        struct registry_rule *rule = last_rule(registries);
        if (rule == NULL)
            return false;
        vec_push(&rule->mirrors, (struct registry_mirror){0});
    }
    return true;
}

static void replace(char **field, const char *value)
{
    free(*field);
    *field = *value ? str_copy(value) : NULL;
}

static void set_key(struct registries *registries, const char *table, const char *key,
                    const struct strlist *values)
{
    const char *value = values->count > 0 ? values->items[0] : "";
    struct registry_rule *rule = last_rule(registries);
    AUTO_FREE char *name = str_format("%s %s", table, key);
    if (str_equal(name, " unqualified-search-registries") ||
        str_equal(name, "registries.search registries")) {
        strlist_free(&registries->search);
        vec_each (item, values)
            strlist_add(&registries->search, *item);
    } else if (str_equal(name, "registries.block registries")) {
        vec_each (item, values)
            vec_push(&registries->rules,
                     (struct registry_rule){.prefix = str_copy(*item), .blocked = true});
    } else if (str_equal(table, "aliases")) {
        strlist_adopt(&registries->aliases, str_format("%s=%s", key, value));
    } else if (rule != NULL && str_equal(table, "registry")) {
        if (str_equal(key, "prefix") || str_equal(key, "location"))
            replace(*key == 'p' ? &rule->prefix : &rule->location, value);
        rule->blocked |= str_equal(key, "blocked") && strcasecmp(value, "false") != 0;
        rule->mirrors_digests_only |=
            str_equal(key, "mirror-by-digest-only") && str_equal(value, "true");
    } else if (rule != NULL && rule->mirrors.count > 0 && str_equal(table, "registry.mirror")) {
        struct registry_mirror *mirror = &rule->mirrors.items[rule->mirrors.count - 1];
        if (str_equal(key, "location"))
            replace(&mirror->location, value);
        mirror->no_tags |= str_equal(key, "pull-from-mirror") && str_equal(value, "digest-only");
        mirror->no_digests |= str_equal(key, "pull-from-mirror") && str_equal(value, "tag-only");
    }
}

static bool read_pair(struct scanner *scanner, struct registries *registries, const char *table)
{
    AUTO_TEXT struct text key = {0};
    AUTO_STRLIST struct strlist values = {0};
    if (!read_word(scanner, &key) || !take(scanner, '='))
        return false;
    skip_blank(scanner);
    if (!read_values(scanner, &values))
        return false;
    set_key(registries, table, text_string(&key), &values);
    return true;
}

int registries_parse(struct cursor file, struct registries *registries, struct error *error)
{
    struct scanner scanner = {file, 1};
    AUTO_TEXT struct text table = {0};
    for (skip_blank(&scanner); scanner.cursor.left > 0; skip_blank(&scanner)) {
        const unsigned line = scanner.line;
        if (!(take(&scanner, '[') ? read_table(&scanner, registries, &table)
                                  : read_pair(&scanner, registries, text_string(&table))))
            return fail(error,
                        "line %u: expected a [table], or a key with a string, a boolean or an "
                        "array of strings",
                        line);
    }
    return 0;
}

void registries_free(struct registries *registries)
{
    vec_each (rule, &registries->rules) {
        vec_each (mirror, &rule->mirrors)
            free(mirror->location);
        free(rule->mirrors.items);
        free(rule->prefix);
        free(rule->location);
    }
    free(registries->rules.items);
    strlist_free(&registries->search);
    strlist_free(&registries->aliases);
}

const char *registries_alias(const struct registries *registries, const char *name)
{
    const char *found = "";
    vec_each (alias, &registries->aliases) {
        const char *rest = str_after(*alias, name);
        found = rest != NULL && *rest == '=' ? rest + 1 : found;
    }
    return *found ? found : NULL;
}

/* What follows the prefix, which is whole components or such as "*.example.test"; or NULL. */
static const char *after_prefix(const char *name, const char *prefix)
{
    if (str_after(prefix, "*.")) {
        const size_t host = strcspn(name, ":/"), tail = strlen(prefix) - 1;
        const bool matches = host > tail && str_after(name + host - tail, prefix + 1) != NULL;
        return matches ? name + strcspn(name, "/") : NULL;
    }
    const char *rest = str_after(name, prefix);
    return rest != NULL && (*rest == '\0' || *rest == '/') ? rest : NULL;
}

const struct registry_rule *registries_match(const struct registries *registries, const char *name,
                                             const char **rest)
{
    const struct registry_rule *best = NULL;
    size_t longest = 0;
    vec_each (rule, &registries->rules) {
        const char *prefix = rule->prefix ? rule->prefix : rule->location;
        const char *after = prefix ? after_prefix(name, prefix) : NULL;
        if (after != NULL && strlen(prefix) >= longest) {
            best = rule;
            longest = strlen(prefix);
            *rest = after;
        }
    }
    return best;
}
