#include "policy/load.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "chain/link.h"
#include "plan/host.h"
#include "policy/include.h"
#include "policy/profiles.h"
#include "policy/syntax.h"
#include "policy/values.h"

/* A failure inside an included file already says where it was. */
enum {
    FAILED_INSIDE = -2
};

struct loading {
    struct plan *plan;
    struct source *source;
    bool failed_inside;
};

static int include(struct plan *plan, const struct rule *rule, struct error *error);

/* Some switches come with a profile. That of `ask` is the user's, and has the lasting answers. */
static int include_companion(struct plan *plan, const struct rule *rule, struct error *error)
{
    if (rule->key != KEY_ASK && rule->key != KEY_SSH_AGENT)
        return 0;
    const struct rule named = {.key = KEY_INCLUDE,
                               .value = rule->key == KEY_ASK ? ANSWERS_PROFILE : "ssh-agent",
                               .optional = true};
    return include(plan, &named, error);
}

static int add_value(struct plan *plan, const struct rule *given, const char *value,
                     struct error *error)
{
    if (!rule_is_built_in(given) && ++plan->given_rules > POLICY_MAX_RULES)
        return fail(error, "the policy has more than %d rules", POLICY_MAX_RULES);
    struct rule rule = *given;
    rule.value = str_copy(value);
    rule.with_comment = given->with_comment ? str_copy(given->with_comment) : NULL;
    const int result = value_check(&rule, error);
    vec_push(&plan->rules, rule);
    if (result == 0 && rule.key == KEY_INCLUDE)
        return include(plan, &rule, error);
    return result == 0 && rule.number != 0 ? include_companion(plan, &rule, error) : result;
}

/* Taken for hosts, these would leave the real one open to every method. */
static bool is_miscased_method(const char *word)
{
    AUTO_FREE char *upper = str_copy(word);
    for (char *c = upper; *c != '\0'; c++)
        *c = (char)toupper((unsigned char)*c);
    return method_bit(upper) != 0;
}

/* A word in capitals before a host, which is nearly a method, or one that rules cannot name. */
static bool is_odd_method(const char *word)
{
    struct suggestion suggestion = {.word = word};
    for (unsigned bit = 1; bit <= method_bit("OPTIONS"); bit <<= 1)
        suggestion_offer(&suggestion, method_name(bit));
    return word[strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")] == '\0' &&
           (suggestion.best || str_list_has("CONNECT,TRACE,QUERY,PROPFIND,MKCOL", ',', word));
}

static int add_rule(struct plan *plan, struct rule *rule, struct error *error)
{
    if (!key_specs[rule->key].list)
        return add_value(plan, rule, rule->value, error);
    static const char separators[] = ", \t\"'";
    char *rest = NULL;
    const char *item = strtok_r(rule->value, separators, &rest);
    if (item == NULL)
        return fail(error, "the value is empty");
    /* Methods hold for the hosts that follow them, up to the next methods. */
    AUTO_TEXT struct text methods = {0};
    bool is_used = true;
    for (; item != NULL; item = strtok_r(NULL, separators, &rest)) {
        if (key_specs[rule->key].kind == VALUE_HOST && method_bit(item) != 0) {
            text_truncate(&methods, is_used ? 0 : methods.length);
            text_addf(&methods, "%s ", item);
            is_used = false;
            continue;
        }
        if (key_specs[rule->key].kind == VALUE_HOST && is_miscased_method(item))
            return fail(error, "'%s' would name a host; write a method in capitals", item);
        if (key_specs[rule->key].kind == VALUE_HOST && rest[strspn(rest, separators)] != '\0' &&
            is_odd_method(item))
            return fail(error,
                        "'%s' is not one of GET, HEAD, POST, PUT, PATCH, DELETE and OPTIONS; write "
                        "a host's name in small letters",
                        item);
        AUTO_FREE char *joined = methods.length ? str_format("%s%s", methods.data, item) : NULL;
        if (add_value(plan, rule, joined ? joined : item, error) < 0)
            return -1;
        is_used = true;
    }
    return is_used ? 0 : fail(error, "a host must follow the methods, as in 'GET a.test/path'");
}

static int on_rule(void *context, struct rule *rule, struct error *error)
{
    struct loading *loading = context;
    rule->source = loading->source;
    int result = add_rule(loading->plan, rule, error);
    loading->failed_inside = result == FAILED_INSIDE;
    free(rule->value);
    free(rule->with_comment);
    return result;
}

/* `rules` if the source is built in, else `text`. */
static int read_source(struct loading *loading, const struct profile_rule *rules, const char *text,
                       size_t length, unsigned *line, struct error *error)
{
    if (rules == NULL)
        return syntax_parse(text, length, on_rule, loading, line, error);
    for (; rules->value != NULL; rules++) {
        *line = rules->line;
        struct rule rule = {.key = rules->key, .value = str_copy(rules->value), .line = *line};
        if (on_rule(loading, &rule, error) < 0)
            return -1;
    }
    return 0;
}

/* Takes the name from `found`. */
static int add_source(struct plan *plan, struct source *found, const char *text, size_t length,
                      struct error *error)
{
    struct source *source = mem_alloc(sizeof(*source));
    *source = *found;
    found->name = NULL;
    source->size = length;
    source->hash = source->built_in ? hash_bytes(source->name, strlen(source->name))
                                    : hash_bytes(text, length);
    vec_push(&plan->sources, source);
    size_t depth = 0;
    size_t bytes = 0;
    vec_each (other, &plan->sources) {
        depth += (*other)->is_loading;
        bytes += (*other)->size;
    }
    if (bytes > POLICY_MAX_BYTES)
        return fail(error, "%s makes the policy larger than 1 MiB", source->name);
    if (depth > POLICY_MAX_DEPTH && !source->built_in)
        return fail(error, "includes go deeper than %d", POLICY_MAX_DEPTH);
    if (plan->sources.count > POLICY_MAX_FILES)
        return fail(error, "the policy has more than %d files", POLICY_MAX_FILES);

    struct loading loading = {.plan = plan, .source = source};
    unsigned line = 0;
    source->is_loading = true;
    const int result =
        read_source(&loading, source->built_in ? built_in_profiles[source->inode].rules : NULL,
                    text, length, &line, error);
    source->is_loading = false;
    if (result < 0 && !loading.failed_inside)
        error_prefix(error, "%s:%u", source->name, line);
    return result < 0 ? FAILED_INSIDE : 0;
}

static int include(struct plan *plan, const struct rule *rule, struct error *error)
{
    AUTO_INCLUDED struct included found = {0};
    if (include_find(rule, &found, error) < 0)
        return -1;
    if (found.source.name == NULL)
        return 0;
    /* Reading each once keeps the work linear. */
    vec_each (item, &plan->sources) {
        const struct source *source = *item;
        if (source->built_in == found.source.built_in && source->device == found.source.device &&
            source->inode == found.source.inode)
            return source->is_loading
                       ? fail(error, "include cycle: %s includes itself", source->name)
                       : 0;
    }
    return add_source(plan, &found.source, text_string(&found.text), found.text.length, error);
}

int policy_add_flag(struct plan *plan, enum key key, const char *value, struct error *error)
{
    const char *forwarded = key == KEY_PASS ? plan_forwarded_value(value) : NULL;
    AUTO_FREE char *copy = forwarded ? str_format("%s=%s", value, forwarded) : str_copy(value);
    if (key == KEY_PASS && strchr(copy, '=') != NULL)
        key = KEY_SET;
    return add_rule(plan, &(struct rule){.key = key, .value = copy}, error) < 0 ? -1 : 0;
}

int policy_add_text(struct plan *plan, const char *name, const char *text, size_t length,
                    struct error *error)
{
    struct source source = {.name = str_copy(name)};
    return add_source(plan, &source, text, length, error) < 0 ? -1 : 0;
}
