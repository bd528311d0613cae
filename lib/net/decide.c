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

char *net_rule_line(const struct host_rule *host, bool private)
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
    rule.text = net_rule_line(&rule.host, private);
    rule.origin = str_copy(origin);
    vec_push(rules, rule);
    return 0;
}

int net_rules_deny(struct net_rules *rules, const char *text, const char *origin,
                   struct error *error)
{
    struct net_rule rule = {0};
    if (host_denial_parse(text, &rule.host, error) < 0)
        return -1;
    AUTO_FREE char *value = host_denial_format(&rule.host);
    rule.text = str_format("deny = %s", value);
    rule.origin = str_copy(origin);
    vec_push(&rules->denials, rule);
    return 0;
}

void net_rule_free(struct net_rule *rule)
{
    free(rule->text);
    free(rule->origin);
    free(rule->secret);
}

void net_rules_free(struct net_rules *rules)
{
    vec_each (rule, rules)
        net_rule_free(rule);
    vec_each (rule, &rules->denials)
        net_rule_free(rule);
    vec_each (rule, &rules->secrets)
        net_rule_free(rule);
    free(rules->items);
    free(rules->denials.items);
    free(rules->secrets.items);
    strlist_free(&rules->pushes);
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

bool net_rule_has_port(const struct net_rule *rule, uint16_t port, bool udp)
{
    const struct host_rule *host = &rule->host;
    return host->udp == udp && host->first_port <= port && port <= host->last_port &&
           (host->first_port == host->last_port || !port_is_sensitive(port));
}

static bool denies_port(const struct net_rule *rule, uint16_t port)
{
    return rule->host.first_port <= port && port <= rule->host.last_port;
}

bool net_rule_names(const struct net_rule *rule, const struct net_target *target, bool is_denial)
{
    return target->name != NULL && host_rule_has_name(&rule->host, target->name) &&
           (is_denial ? denies_port(rule, target->port)
                      : net_rule_has_port(rule, target->port, target->udp));
}

const struct net_rule *net_denial_for_name(const struct net_rules *rules, const char *name)
{
    vec_each (rule, &rules->denials) {
        if (host_rule_has_name(&rule->host, name) && denies_port(rule, 1) &&
            denies_port(rule, UINT16_MAX) && !host_rule_is_narrow(&rule->host))
            return rule;
    }
    return NULL;
}

static const struct net_rule *find_denial(const struct net_rules *rules,
                                          const struct net_target *target)
{
    vec_each (rule, &rules->denials) {
        const struct host_rule *host = &rule->host;
        if (host->kind == HOST_PREFIX
                ? target->has_address && denies_port(rule, target->port) &&
                      ip_prefix_has(host->prefix, ip_meaning(target->address))
                : !host_rule_is_narrow(host) && net_rule_names(rule, target, true))
            return rule;
    }
    return NULL;
}

const struct net_rule *net_rule_for_name(const struct net_rules *rules, const char *name)
{
    const struct net_rule *found = NULL;
    vec_each (rule, rules) {
        if (!host_rule_has_name(&rule->host, name))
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
        if (name ? !host_rule_has_name(&rule->host, name)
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
    const struct net_rule *denial = find_denial(rules, target);
    if (denial != NULL)
        return (struct net_verdict){REASON_DENIED, NULL, denial};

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

struct host_rule net_target_rule(const struct net_target *target)
{
    uint16_t port = target->port ? target->port : HOST_DEFAULT_PORT;
    struct host_rule host = {
        .kind = target->name ? HOST_NAME : HOST_PREFIX,
        .prefix = {ip_meaning(target->address), 128},
        .first_port = port,
        .last_port = port,
        .udp = target->udp,
    };
    snprintf(host.name, sizeof(host.name), "%s", target->name ? target->name : "");
    return host;
}

char *net_advice(const struct net_target *target, enum net_reason reason)
{
    if (reason != REASON_NOT_LISTED && reason != REASON_PORT && reason != REASON_PRIVATE &&
        reason != REASON_DECLINED)
        return NULL;
    const struct host_rule host = net_target_rule(target);
    return net_rule_line(&host, reason == REASON_PRIVATE);
}
