#include "net/decide.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static const struct {
    const char *name;
    const char *text;
} reasons[] = {
#define REASON(id, name, text) {name, text},
#include "bpf/reasons.def"
#undef REASON
};

static char *policy_line(const struct host_rule *host, bool private)
{
    AUTO_FREE char *value = host_rule_format(host);
    return str_format("%s = %s", private ? "allow-private" : "allow", value);
}

int net_rules_add(struct net_rules *rules, const char *text, bool private, const char *origin,
                  struct error *error)
{
    struct net_rule rule = {.private = private};
    if (host_grant_parse(text, private, &rule.host, error) < 0)
        return -1;
    rule.text = policy_line(&rule.host, private);
    rule.origin = str_copy(origin);
    vec_push(rules, rule);
    return 0;
}

void net_rules_free(struct net_rules *rules)
{
    vec_each (rule, rules) {
        free(rule->text);
        free(rule->origin);
    }
    free(rules->items);
    *rules = (struct net_rules){0};
}

bool net_rules_have_names(const struct net_rules *rules)
{
    vec_each (rule, rules) {
        if (rule->host.kind != HOST_PREFIX)
            return true;
    }
    return false;
}

bool net_rule_has_name(const struct net_rule *rule, const char *name)
{
    if (rule->host.kind != HOST_WILDCARD)
        return rule->host.kind == HOST_NAME && str_equal(rule->host.name, name);
    size_t length = strlen(name);
    size_t suffix = strlen(rule->host.name);
    return suffix == 0 || (length > suffix && name[length - suffix - 1] == '.' &&
                           str_equal(name + length - suffix, rule->host.name));
}

bool net_rule_has_port(const struct net_rule *rule, uint16_t port, bool udp)
{
    const struct host_rule *host = &rule->host;
    return host->udp == udp && host->first_port <= port && port <= host->last_port &&
           (host->first_port == host->last_port || !port_is_sensitive(port));
}

const struct net_rule *net_rule_for_name(const struct net_rules *rules, const char *name)
{
    const struct net_rule *found = NULL;
    vec_each (rule, rules) {
        if (!net_rule_has_name(rule, name))
            continue;
        if (rule->host.kind == HOST_NAME)
            return rule;
        found = found ? found : rule;
    }
    return found;
}

/* Looks at the name rules if there is a name, and else at the address rules. */
static struct net_verdict match(const struct net_rules *rules, const struct net_target *target,
                                const char *name, bool private)
{
    struct net_verdict verdict = {private ? REASON_PRIVATE : REASON_NOT_LISTED, NULL};
    const ip_address address = ip_meaning(target->address);
    vec_each (rule, rules) {
        const struct host_rule *host = &rule->host;
        if (name ? !net_rule_has_name(rule, name)
                 : host->kind != HOST_PREFIX || !ip_prefix_has(host->prefix, address))
            continue;
        if (verdict.reason == REASON_NOT_LISTED)
            verdict.reason = REASON_PORT;
        if ((rule->private || !private) && net_rule_has_port(rule, target->port, target->udp) &&
            (verdict.rule == NULL || host->prefix.bits > verdict.rule->host.prefix.bits))
            verdict = (struct net_verdict){REASON_RULE, rule};
    }
    return verdict;
}

struct net_verdict net_decide(const struct net_rules *rules, const struct net_target *target)
{
    enum ip_class class = target->has_address ? ip_classify(target->address) : IP_PUBLIC;
    if (class == IP_FORBIDDEN || (target->name == NULL && !target->has_address))
        return (struct net_verdict){REASON_FORBIDDEN, NULL};

    bool private = class == IP_PRIVATE || target->own;
    struct net_verdict verdict = match(rules, target, target->name, private);
    /* A name under `allow` may lead to a private address that has a rule of its own. */
    if (verdict.rule == NULL && private && target->name != NULL &&
        match(rules, target, target->name, false).rule != NULL)
        return match(rules, target, NULL, true);
    return verdict;
}

bool net_reason_allows(enum net_reason reason)
{
    return reason < REASON_NOT_LISTED;
}

const char *net_reason_name(enum net_reason reason)
{
    return reasons[reason].name;
}

const char *net_reason_text(enum net_reason reason)
{
    return reasons[reason].text;
}

char *net_target_format(const struct net_target *target)
{
    struct text text = {0};
    if (target->name != NULL)
        text_add_printable(&text, target->name);
    else if (target->has_address)
        text_addf(&text, ip_is_v4(target->address) ? "%s" : "[%s]",
                  ip_format(target->address).text);
    else
        text_add(&text, "a packet");
    if (target->port != 0)
        text_addf(&text, ":%u%s", target->port, target->udp ? "/udp" : "");
    return text_take(&text);
}

char *net_advice(const struct net_target *target, enum net_reason reason)
{
    if (reason != REASON_NOT_LISTED && reason != REASON_PORT && reason != REASON_PRIVATE)
        return NULL;
    uint16_t port = target->port ? target->port : HOST_DEFAULT_PORT;
    struct host_rule host = {
        .kind = target->name ? HOST_NAME : HOST_PREFIX,
        .prefix = {ip_meaning(target->address), 128},
        .first_port = port,
        .last_port = port,
        .udp = target->udp,
    };
    snprintf(host.name, sizeof(host.name), "%s", target->name ? target->name : "");
    return policy_line(&host, reason == REASON_PRIVATE);
}
