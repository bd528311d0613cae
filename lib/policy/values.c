#include "policy/values.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/strlist.h"
#include "base/text.h"
#include "base/units.h"
#include "plan/host.h"
#include "plan/secret.h"
#include "policy/expand.h"

void value_unquote(char *value)
{
    size_t length = strlen(value);
    if (length >= 2 && (*value == '"' || *value == '\'') &&
        strchr(value + 1, *value) == value + length - 1) {
        memmove(value, value + 1, length - 2);
        value[length - 2] = '\0';
    }
}

static int check_path(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    (void)spec;
    char *value = rule->value;
    rule->optional = *value == '-';
    if (rule->optional)
        memmove(value, value + 1, strlen(value));
    if (*value == '\0')
        return fail(error, "the path is empty");
    if (strlen(value) >= PATH_MAX)
        return fail(error, "the path is longer than %d bytes", PATH_MAX - 1);
    if (rule->source == NULL || rule_is_built_in(rule))
        return 0;
    if (rule->optional && isspace((unsigned char)*value))
        return fail(error, "a space follows the '-'; remove it, or write -./ before the name");
    if (rule->optional)
        value_unquote(value);
    if (*value == '~' && value[1] != '\0' && value[1] != '/')
        return fail(error, "'%s': only ~/ expands; write the path out, or ./ before it", value);
    return expand_check(value, true, error);
}

static int check_required_path(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    if (*rule->value == '-')
        return fail(error, "'%s' cannot be optional; write ./- for a name that starts with '-'",
                    spec->name);
    return check_path(spec, rule, error);
}

static int check_text(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    return *rule->value == '\0' ? fail(error, "'%s' needs a value", spec->name) : 0;
}

static int check_word(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    if (*rule->value == '\0' || strpbrk(rule->value, " \t\n") != NULL)
        return fail(error, "'%s' takes one word", spec->name);
    return 0;
}

static int check_choice(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    AUTO_STRLIST struct strlist choices = {0};
    strlist_add_split(&choices, spec->choices, ',');
    for (rule->number = 0; rule->number < choices.count; rule->number++) {
        if (strcasecmp(rule->value, choices.items[rule->number]) == 0)
            return 0;
    }
    AUTO_TEXT struct text list = {0};
    vec_each (choice, &choices)
        text_addf(&list, "%s%s", list.length ? ", " : "", *choice);
    return fail(error, "'%s' is not one of %s", rule->value, text_string(&list));
}

static int check_switch(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    (void)spec;
    bool on = false;
    int result = parse_switch(rule->value, &on, error);
    rule->number = on;
    return result;
}

static int check_number(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    uint64_t most = spec->most ? spec->most : INT64_MAX;
    return parse_number(rule->value, spec->least, most, &rule->number, error);
}

static int check_bounds(const struct key_spec *spec, const struct rule *rule, struct error *error)
{
    if (rule->number < spec->least)
        return fail(error, "'%s' is too small for %s", rule->value, spec->name);
    if (spec->most != 0 && rule->number > spec->most)
        return fail(error, "'%s' is too large for %s", rule->value, spec->name);
    return 0;
}

static int check_size(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    return parse_size(rule->value, &rule->number, error) < 0 ? -1 : check_bounds(spec, rule, error);
}

static int check_duration(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    if (parse_duration(rule->value, &rule->number, error) < 0)
        return -1;
    return check_bounds(spec, rule, error);
}

static int check_thousandths(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    if (parse_thousandths(rule->value, &rule->number, error) < 0)
        return -1;
    return check_bounds(spec, rule, error);
}

/* The length of the name at the start of `string`. */
static size_t name_length(const char *string, const char *also)
{
    size_t length = 0;
    while (isalnum((unsigned char)string[length]) ||
           (string[length] != '\0' && strchr(also, string[length]) != NULL))
        length++;
    return length;
}

/* These errors leave the value out, because it may be a secret. */
static int check_variable_pattern(const struct key_spec *spec, struct rule *rule,
                                  struct error *error)
{
    (void)spec;
    size_t length = name_length(rule->value, "_*.-");
    if (rule->value[length] == '=')
        return fail(error, "'pass' takes names; 'set' takes NAME=VALUE");
    if (length == 0 || rule->value[length] != '\0')
        return fail(error, "a variable's name has only letters, digits, '_', '.', '-' and '*'");
    return 0;
}

static int check_assignment(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    (void)spec;
    char *name_end = rule->value + name_length(rule->value, "_.-");
    char *equals = rule->source ? name_end + strspn(name_end, " \t") : name_end;
    if (name_end == rule->value || *equals != '=')
        return fail(error, "write NAME=VALUE, with letters, digits, '_', '.' or '-' in the name");
    if (rule->source == NULL)
        return 0;
    const char *value = equals + 1 + strspn(equals + 1, " \t");
    memmove(name_end + 1, value, strlen(value) + 1);
    *name_end = '=';
    value_unquote(name_end + 1);
    return expand_check(name_end + 1, false, error);
}

static int check_syscall(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    (void)spec;
    char *name = rule->value + (*rule->value == '@');
    if (*name == '\0' || name[name_length(name, "_-")] != '\0')
        return fail(error, "'%s' is neither a system call's name nor a @group", rule->value);
    for (; *name != '\0'; name++)
        *name = (char)tolower((unsigned char)*name);
    return 0;
}

/* Leaves the rule as host_rule_format gives it. */
static int check_host(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    struct host_rule host;
    const bool denies = spec == &key_specs[KEY_DENY];
    if ((denies ? host_denial_parse(rule->value, &host, error)
                : host_grant_parse(rule->value, rule->key == KEY_ALLOW_PRIVATE, &host, error)) < 0)
        return -1;
    free(rule->value);
    rule->value = denies ? host_denial_format(&host) : host_rule_format(&host);
    return 0;
}

static int check_port_pair(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    (void)spec;
    struct port_pair pair;
    if (port_pair_parse(rule->value, &pair, error) < 0)
        return -1;
    rule->number = pair.near;
    return 0;
}

static int check_secret(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    (void)spec;
    AUTO_SECRET_RULE struct secret_rule secret;
    return secret_rule_parse(rule->value, &secret, error);
}

static int check_proxy(const struct key_spec *spec, struct rule *rule, struct error *error)
{
    (void)spec;
    if (strchr(rule->value, '@') != NULL)
        return fail(error, "others could read a password here; put the URL in https_proxy instead");
    if (!str_equal(rule->value, "none") &&
        strncasecmp(rule->value, "http://", strlen("http://")) != 0)
        return fail(error, "expected http://HOST:PORT or none");
    return 0;
}

int value_check(struct rule *rule, struct error *error)
{
    static int (*const checks[])(const struct key_spec *, struct rule *, struct error *) = {
        [VALUE_PATH] = check_path,
        [VALUE_GLOB] = check_path,
        [VALUE_REQUIRED_PATH] = check_required_path,
        [VALUE_WORD] = check_word,
        [VALUE_TEXT] = check_text,
        [VALUE_CHOICE] = check_choice,
        [VALUE_SWITCH] = check_switch,
        [VALUE_NUMBER] = check_number,
        [VALUE_SIZE] = check_size,
        [VALUE_DURATION] = check_duration,
        [VALUE_THOUSANDTHS] = check_thousandths,
        [VALUE_NAMES] = check_variable_pattern,
        [VALUE_ASSIGNMENT] = check_assignment,
        [VALUE_SYSCALL] = check_syscall,
        [VALUE_HOST] = check_host,
        [VALUE_PORT_PAIR] = check_port_pair,
        [VALUE_SECRET] = check_secret,
        [VALUE_PROXY] = check_proxy,
    };
    const struct key_spec *spec = &key_specs[rule->key];
    return checks[spec->kind](spec, rule, error);
}
