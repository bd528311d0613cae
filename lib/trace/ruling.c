#include "trace/ruling.h"

#include <stdlib.h>
#include <string.h>

#include "base/dirs.h"
#include "base/glob.h"
#include "base/path.h"

void ruling_free(struct ruling *ruling)
{
    for (size_t i = 0; i < COUNT_OF(ruling->cure); i++)
        free(ruling->cure[i].value);
    *ruling = (struct ruling){0};
}

struct ruling ruling_allow(const char *reason, const char *why, const struct rule *rule)
{
    return (struct ruling){.verdict = "allow", .reason = reason, .why = why, .rule = rule};
}

struct ruling ruling_deny(const char *reason, const char *why, const struct rule *rule)
{
    return (struct ruling){.verdict = "deny", .reason = reason, .why = why, .rule = rule};
}

bool ruling_allows(const struct ruling *ruling)
{
    return str_equal(ruling->verdict, "allow");
}

void ruling_add_cure(struct ruling *ruling, enum key key, char *value)
{
    ruling->cure[ruling->cure[0].value != NULL] = (struct line){key, value};
}

char *line_format(const struct line *line)
{
    return str_format("%s = %s", key_specs[line->key].name, line->value);
}

/* Gives NULL if the syntax has no way to say it. */
static char *quote(const char *prefix, const char *value)
{
    const size_t length = strlen(value);
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)value[i] < ' ' || value[i] == 0x7f)
            return NULL;
    }
    /* The parser trims more than ASCII's spaces. */
    const unsigned char last = length ? (unsigned char)value[length - 1] : ' ';
    if (strpbrk(value, "#;") == NULL && last != ' ' && last < 0x80 && !strchr("\"' ", *value))
        return str_format("%s%s", prefix, value);
    const char *mark = strchr(value, '"') ? "'" : "\"";
    return strstr(value, mark) ? NULL : str_format("%s%s%s%s", prefix, mark, value, mark);
}

static void add_escaped(struct text *out, const char *value)
{
    for (; *value != '\0'; value++)
        text_add_n(out, (char[]){*value, '$'}, *value == '$' ? 2 : 1);
}

char *line_path(const char *path, bool for_glob)
{
    AUTO_FREE char *home = dirs_home();
    const char *rest = home && *home == '/' && home[1] != '\0' ? path_below(path, home) : NULL;
    AUTO_TEXT struct text glob = {0};
    if (for_glob)
        glob_add_literal(&glob, rest ? rest : path);
    AUTO_TEXT struct text value = {0};
    text_add(&value, rest == NULL ? "" : *rest ? "~/" : "~");
    add_escaped(&value, for_glob ? text_string(&glob) : rest ? rest : path);
    return quote("", value.data);
}

struct line line_of_rule(const struct rule *rule)
{
    if (rule->key == KEY_SET)
        return (struct line){KEY_SET, rule->source ? quote("", rule->value) : NULL};
    if (!key_is_path(rule->key))
        return (struct line){rule->key, str_copy(rule->value)};
    AUTO_TEXT struct text value = {0};
    if (rule->source != NULL) {
        text_add(&value, rule->value);
    } else {
        const bool like_user = *rule->value == '~' && !strchr("/", rule->value[1]);
        text_add(&value, like_user ? "./" : "");
        add_escaped(&value, rule->value);
    }
    return (struct line){rule->key, quote(rule->optional ? "-" : "", value.data)};
}

static char *rule_text(const struct rule *rule)
{
    const struct line line = line_of_rule(rule);
    AUTO_FREE char *value = line.value;
    return line_format(&(struct line){rule->key, value ? value : rule->value});
}

static char *rule_origin(const struct rule *rule)
{
    return rule->source ? str_format("%s:%u", rule->source->name, rule->line)
                        : str_copy("the command line");
}

void ruling_describe(const struct ruling *ruling, struct text *out)
{
    text_add(out, ruling->why);
    if (ruling->rule == NULL)
        return;
    AUTO_FREE char *text = rule_text(ruling->rule);
    AUTO_FREE char *origin = rule_origin(ruling->rule);
    text_addf(out, " `%s` from %s", text, origin);
}

void ruling_add_to_event(const struct ruling *ruling, struct event *event)
{
    event_string(event, "verdict", ruling->verdict);
    event_string(event, "reason", ruling->reason);
    if (ruling->rule != NULL) {
        AUTO_FREE char *text = rule_text(ruling->rule);
        AUTO_FREE char *origin = rule_origin(ruling->rule);
        event_string(event, "rule", text);
        event_string(event, "origin", origin);
    }
    AUTO_TEXT struct text advice = {0};
    for (size_t i = 0; i < COUNT_OF(ruling->cure) && ruling->cure[i].value != NULL; i++) {
        AUTO_FREE char *line = line_format(&ruling->cure[i]);
        text_addf(&advice, "%s%s", i ? "\n" : "", line);
    }
    if (advice.length > 0) {
        event_string(event, "section", key_specs[ruling->cure[0].key].section);
        event_string(event, "advice", advice.data);
    }
    if (ruling->profile != NULL)
        event_string(event, "profile", ruling->profile);
    if (ruling->caution != NULL)
        event_string(event, "caution", ruling->caution);
    if (ruling->harmless)
        event_bool(event, "harmless", true);
}
