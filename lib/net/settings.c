#include "net/settings.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_MAX_CONNECTIONS = 8192
};

uint16_t port_list_find(const struct port_list *list, uint16_t near)
{
    vec_each (pair, list) {
        if (pair->near == near)
            return pair->far;
    }
    return 0;
}

static int add_port(struct port_list *list, const struct port_list *opposite, const char *value,
                    struct error *error)
{
    struct port_pair pair;
    if (port_pair_parse(value, &pair, error) < 0)
        return -1;
    if (port_list_find(opposite, pair.far) != 0)
        return fail(error, "port %u is both a host-port and published, which would loop", pair.far);
    const uint16_t far = port_list_find(list, pair.near);
    if (far != 0 && far != pair.far)
        return fail(error, "port %u leads to port %u already", pair.near, far);
    if (far == 0)
        vec_push(list, pair);
    return 0;
}

static char *origin_of(const struct rule *rule)
{
    return rule == NULL   ? str_copy("--grant")
           : rule->source ? str_format("%s:%u", rule->source->name, rule->line)
                          : str_copy("the command line");
}

/* `given` is NULL for a rule that is granted later. */
static int add(struct net_settings *settings, enum key key, const char *value,
               const struct rule *given, struct error *error)
{
    struct net_rules *rules = &settings->rules;
    if (key == KEY_HOST_PORT)
        return add_port(&settings->host_ports, &settings->published, value, error);
    if (key == KEY_PUBLISH)
        return add_port(&settings->published, &settings->host_ports, value, error);
    if (key == KEY_PUSH) {
        strlist_add(&rules->pushes, value);
        return 0;
    }
    AUTO_FREE char *origin = origin_of(given);
    if (key == KEY_DENY) {
        if (net_rules_deny(rules, value, origin, error) < 0)
            return -1;
        rules->denials.items[rules->denials.count - 1].given = given;
        return 0;
    }
    if (net_rules_add(rules, value, key == KEY_ALLOW_PRIVATE, origin, error) < 0)
        return -1;
    rules->items[rules->count - 1].given = given;
    return 0;
}

bool net_key_can_change(enum key key)
{
    return key == KEY_ALLOW || key == KEY_ALLOW_PRIVATE || key == KEY_DENY || key == KEY_PUSH ||
           key == KEY_HOST_PORT || key == KEY_PUBLISH;
}

static char *canonical(enum key key, const char *value, struct error *error)
{
    struct host_rule host;
    struct port_pair pair;
    if (key == KEY_DENY)
        return host_denial_parse(value, &host, error) < 0 ? NULL : host_denial_format(&host);
    if (key == KEY_ALLOW || key == KEY_ALLOW_PRIVATE)
        return host_grant_parse(value, key == KEY_ALLOW_PRIVATE, &host, error) < 0
                   ? NULL
                   : host_rule_format(&host);
    if (key != KEY_PUSH)
        return port_pair_parse(value, &pair, error) < 0 ? NULL : str_copy(value);
    if (*value != '\0' && strlen(value) < HOST_PATH_SIZE && strpbrk(value, ", \t\n") == NULL)
        return str_copy(value);
    error_set(error, "'push' takes one glob");
    return NULL;
}

char *net_change_parse(const char *text, enum key *key, struct error *error)
{
    AUTO_FREE char *copy = str_copy(text);
    char *value = str_trim(copy);
    const size_t length = strcspn(value, "= ");
    *key = KEY_ALLOW;
    for (enum key each = 0; each < KEY_COUNT && value[length] != '\0'; each++) {
        const struct key_spec *spec = &key_specs[each];
        if (!str_equal(spec->section, "network") || strlen(spec->name) != length ||
            !str_after(value, spec->name))
            continue;
        if (!net_key_can_change(each)) {
            error_set(error, "'%s' cannot change while the sandbox is held", spec->name);
            return NULL;
        }
        *key = each;
        value += length + strspn(value + length, "= ");
        break;
    }
    return canonical(*key, value, error);
}

/* Each of these gives how many items are left. */

static size_t drop_rules(struct net_rule *rules, size_t count, const char *value, bool are_denials)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *text =
            (are_denials ? host_denial_format : host_rule_format)(&rules[i].host);
        if (str_equal(text, value))
            net_rule_free(&rules[i]);
        else
            rules[kept++] = rules[i];
    }
    return kept;
}

static size_t drop_port(struct port_list *list, const char *value)
{
    size_t kept = 0;
    vec_each (pair, list) {
        if (pair->near != strtoul(value, NULL, 10))
            list->items[kept++] = *pair;
    }
    return kept;
}

static size_t drop_push(struct strlist *globs, const char *value)
{
    size_t kept = 0;
    vec_each (glob, globs) {
        /* No branch has an empty name, and without any glob every push might pass. */
        if (str_equal(*glob, value))
            **glob = '\0';
        else
            kept++;
    }
    return kept;
}

/* Gives whether there was such a rule. Either of the keys that allow revokes both. */
static bool drop(struct net_settings *settings, enum key key, const char *value)
{
    struct net_rules *rules = &settings->rules;
    if (key == KEY_PUSH)
        return drop_push(&rules->pushes, value) < rules->pushes.count;
    struct port_list *ports = key == KEY_PUBLISH ? &settings->published : &settings->host_ports;
    const bool is_port = key == KEY_PUBLISH || key == KEY_HOST_PORT;
    size_t *count = is_port           ? &ports->count
                    : key == KEY_DENY ? &rules->denials.count
                                      : &rules->count;
    const size_t before = *count;
    *count = is_port ? drop_port(ports, value)
                     : drop_rules(key == KEY_DENY ? rules->denials.items : rules->items, before,
                                  value, key == KEY_DENY);
    return *count < before;
}

int net_settings_change(struct net_settings *settings, bool grants, enum key key, const char *value,
                        struct error *error)
{
    if (!net_key_can_change(key))
        return fail(error, "that is no rule for hosts, pushes or ports");
    if (grants)
        return add(settings, key, value, NULL, error);
    return drop(settings, key, value)
               ? 0
               : fail(error, "there is no rule `%s = %s`%s", key_specs[key].name, value,
                      key == KEY_ALLOW ? "; to stop a host that a wider one allows, grant a `deny`"
                                       : "");
}

static const struct rule *find_secret(const struct plan *plan, const char *binding)
{
    const size_t length = strcspn(binding, "@");
    plan_each (rule, plan, KEY_SECRET) {
        const char *name = rule->value + (*rule->value == '-');
        if (strcspn(name, "=@") == length && strncmp(name, binding, length) == 0)
            return rule;
    }
    return NULL;
}

static bool is_named(const struct net_rules *rules, size_t count, const struct host_rule *host)
{
    /* A name that only a wildcard at least as wide can match. */
    AUTO_FREE char *name = str_format("%s%s", host->kind == HOST_WILDCARD ? "*." : "", host->name);
    const struct net_target target = {.name = name, .port = host->first_port};
    for (size_t i = 0; i < count; i++) {
        const struct net_rule *rule = &rules->items[i];
        if (net_rule_names(rule, &target, false) || (host_rule_has_name(host, rule->host.name) &&
                                                     net_rule_has_port(rule, target.port, false)))
            return true;
    }
    return false;
}

int net_settings_bind(struct net_settings *settings, const struct plan *plan,
                      const struct strlist *bindings, struct error *error)
{
    struct net_rules *rules = &settings->rules;
    const size_t own = rules->count;
    vec_each (binding, bindings) {
        const char *at = strchr(*binding, '@');
        struct net_rule secret = {.given = find_secret(plan, *binding)};
        if (at == NULL || host_rule_parse(at + 1, &secret.host, error) < 0)
            return fail(error, "cannot understand where a secret goes");
        secret.text = str_format("secret = %s", *binding);
        secret.secret = str_copy_n(*binding, (size_t)(at - *binding));
        secret.origin = origin_of(secret.given);
        vec_push(&rules->secrets, secret);
        if (!is_named(rules, own, &secret.host) &&
            add(settings, KEY_ALLOW, at + 1, secret.given, error) < 0)
            return -1;
    }
    return 0;
}

int net_settings_load(struct net_settings *settings, const struct plan *plan, struct error *error)
{
    *settings = (struct net_settings){
        .max_connections = plan_number(plan, KEY_MAX_CONNECTIONS, DEFAULT_MAX_CONNECTIONS),
        .max_sent = plan_number(plan, KEY_MAX_SENT, UINT64_MAX),
        .on_violation = (enum net_response)plan_number(plan, KEY_NET_VIOLATION, RESPONSE_LOG),
        .audit = plan_number(plan, KEY_AUDIT, false),
        .asks = plan_number(plan, KEY_ASK, false),
    };
    vec_each (rule, &plan->rules) {
        if (net_key_can_change(rule->key) && add(settings, rule->key, rule->value, rule, error) < 0)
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

int net_settings_exclude_requests(const struct net_settings *settings, const struct plan *plan,
                                  const char *subcommand, struct error *error)
{
    vec_each (rule, &plan->rules) {
        if (rule->key == KEY_DENY || rule->key == KEY_SECRET || rule->key == KEY_PUSH ||
            (rule->key == KEY_ASK && settings->asks)) {
            error_set(error, "%s cannot enforce %s; `egressctl run` can", subcommand,
                      key_specs[rule->key].name);
            return fail_at(rule, error);
        }
    }
    vec_each (rule, &settings->rules) {
        if (host_rule_is_narrow(&rule->host))
            return fail(error, "%s: %s cannot enforce methods and paths; `egressctl run` can",
                        rule->origin, subcommand);
    }
    return 0;
}
