#include "plan/rule.h"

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
