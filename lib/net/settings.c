#include "net/settings.h"

#include <stdlib.h>

enum {
    DEFAULT_MAX_CONNECTIONS = 8192
};

bool port_list_has(const struct port_list *list, uint16_t port)
{
    vec_each (item, list) {
        if (*item == port)
            return true;
    }
    return false;
}

static int add_port(struct port_list *list, const struct port_list *opposite,
                    const struct rule *rule, struct error *error)
{
    const uint16_t port = (uint16_t)rule->number;
    if (port_list_has(opposite, port))
        return fail(error, "port %u is both a host-port and published, which would loop", port);
    if (!port_list_has(list, port))
        vec_push(list, port);
    return 0;
}

static int add_rule(struct net_settings *settings, const struct rule *rule, struct error *error)
{
    if (rule->key == KEY_HOST_PORT)
        return add_port(&settings->host_ports, &settings->published, rule, error);
    if (rule->key == KEY_PUBLISH)
        return add_port(&settings->published, &settings->host_ports, rule, error);
    if (rule->key != KEY_ALLOW && rule->key != KEY_ALLOW_PRIVATE)
        return 0;
    AUTO_FREE char *origin = rule->source ? str_format("%s:%u", rule->source->name, rule->line)
                                          : str_copy("the command line");
    return net_rules_add(&settings->rules, rule->value, rule->key == KEY_ALLOW_PRIVATE, origin,
                         error);
}

int net_settings_load(struct net_settings *settings, const struct plan *plan, struct error *error)
{
    *settings = (struct net_settings){
        .max_connections = plan_number(plan, KEY_MAX_CONNECTIONS, DEFAULT_MAX_CONNECTIONS),
        .max_sent = plan_number(plan, KEY_MAX_SENT, UINT64_MAX),
        .on_violation = (enum net_response)plan_number(plan, KEY_NET_VIOLATION, RESPONSE_LOG),
        .audit = plan_number(plan, KEY_AUDIT, false),
    };
    vec_each (rule, &plan->rules) {
        if (add_rule(settings, rule, error) < 0)
            return fail_at(rule, error);
    }
    return 0;
}

static void proxy_free(struct proxy *proxy)
{
    for (size_t i = 0; i < SCHEME_COUNT; i++) {
        free(proxy->upstreams[i].url);
        free(proxy->upstreams[i].source);
        free(proxy->upstreams[i].fields);
    }
    strlist_free(&proxy->exceptions);
}

void net_settings_free(struct net_settings *settings)
{
    net_rules_free(&settings->rules);
    free(settings->host_ports.items);
    free(settings->published.items);
    proxy_free(&settings->proxy);
}

int net_settings_exclude(const struct plan *plan, const enum key *keys, const char *subcommand,
                         struct best_effort *effort, struct error *error)
{
    for (; *keys != KEY_COUNT; keys++) {
        const struct key_spec *spec = &key_specs[*keys];
        const struct rule *rule = plan_last(plan, *keys);
        /* "no" and "log" ask for nothing. */
        if (rule == NULL || (rule->number == 0 && (spec->value == NULL || spec->choices != NULL)))
            continue;
        error_set(error, "%s cannot enforce %s; `egressctl run` can", subcommand, spec->name);
        rule_locate(rule, error);
        if (best_effort_excuse(effort, spec->name, error) < 0)
            return -1;
    }
    return 0;
}

int net_settings_exclude_names(const struct net_settings *settings, const char *subcommand,
                               struct best_effort *effort, struct error *error)
{
    vec_each (rule, &settings->rules) {
        if (rule->host.kind != HOST_PREFIX) {
            error_set(error, "%s: %s sees addresses only, so `%s` allows nothing", rule->origin,
                      subcommand, rule->text);
            return best_effort_excuse(effort, "names", error);
        }
    }
    return 0;
}
