#include "policy/policy.h"

#include <stdlib.h>
#include <string.h>

#include "base/chain.h"
#include "base/text.h"

#define FORWARDED CHAIN_PREFIX "_SET_"

void policy_free(struct policy *policy)
{
    vec_each (rule, &policy->rules) {
        free(rule->value);
        free(rule->with_comment);
    }
    vec_each (source, &policy->sources) {
        free((*source)->name);
        free(*source);
    }
    vec_each (argument, &policy->arguments)
        free(argument->value);
    free(policy->rules.items);
    free(policy->sources.items);
    free(policy->arguments.items);
    strlist_free(&policy->consulted);
    free(policy->places.directory);
    free(policy->places.workspace);
    free(policy->places.scratch);
    free(policy->places.git_dir);
    free(policy->places.git_common_dir);
    *policy = (struct policy){0};
}

void policy_forward(const struct policy *policy, unsigned program, struct strlist *argv)
{
    vec_each (argument, &policy->arguments) {
        const struct key_spec *spec = &key_specs[argument->key];
        if (program != FOR_CORDON && (spec->programs & program) == 0)
            continue;
        if (argument->key == KEY_INCLUDE)
            strlist_add(argv, "-p");
        else
            strlist_adopt(argv, str_format("--%s", key_flag(argument->key, program)));

        if (argument->key == KEY_SET) {
            size_t length = strcspn(argument->value, "=");
            AUTO_FREE char *variable = str_format(FORWARDED "%.*s", (int)length, argument->value);
            chain_setenv(variable, argument->value + length + 1);
            strlist_adopt(argv, str_copy_n(argument->value, length));
        } else if (spec->value != NULL) {
            strlist_add(argv, argument->value);
        }
    }
}

const char *policy_forwarded_value(const char *name)
{
    AUTO_FREE char *variable = str_format(FORWARDED "%s", name);
    return getenv(variable);
}

const struct rule *policy_next(const struct policy *policy, enum key key, const struct rule *after)
{
    for (size_t i = after ? (size_t)(after - policy->rules.items) + 1 : 0; i < policy->rules.count;
         i++) {
        if (policy->rules.items[i].key == key)
            return &policy->rules.items[i];
    }
    return NULL;
}

const struct rule *policy_last(const struct policy *policy, enum key key)
{
    const struct rule *last = NULL;
    policy_each (rule, policy, key)
        last = rule;
    return last;
}

uint64_t policy_number(const struct policy *policy, enum key key, uint64_t otherwise)
{
    const struct rule *rule = policy_last(policy, key);
    return rule ? rule->number : otherwise;
}

bool policy_has_egress(const struct policy *policy)
{
    vec_each (rule, &policy->rules) {
        if (rule->key == KEY_ALLOW || rule->key == KEY_ALLOW_PRIVATE ||
            rule->key == KEY_HOST_PORT || rule->key == KEY_PUBLISH)
            return true;
    }
    return policy_number(policy, KEY_AUDIT, false);
}

bool policy_has_own_network(const struct policy *policy)
{
    return chain_has(CHAIN_EGRESSCTL) ||
           (chain_has(CHAIN_NSWRAP) && policy_number(policy, KEY_LOOPBACK, false));
}

bool rule_is_built_in(const struct rule *rule)
{
    return rule->source != NULL && rule->source->built_in;
}

void rule_locate(const struct rule *rule, struct error *error)
{
    if (rule->source != NULL)
        error_prefix(error, "%s:%u", rule->source->name, rule->line);
    else
        error_prefix(error, "--%s", key_flag(rule->key, 0));
}
