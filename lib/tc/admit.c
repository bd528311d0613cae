#include "tc/admit.h"

#include <netdb.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "net/lookup.h"
#include "net/netlink.h"

enum {
    MOST_PENDING = 1024,
    LONGEST_TTL = 60
};
#define MILLISECOND 1000000ULL

struct admitter {
    struct admitter_config config;
    struct nameserver *server;
    struct lookups *lookups;
    struct netlink *routes;
    size_t pending;
};

struct request {
    struct lookup_waiter waiter;
    struct admitter *admitter;
    struct exchange exchange;
};

static uint64_t boot_time(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000 * MILLISECOND + (uint64_t)now.tv_nsec;
}

/* Renews the rule's entry, or takes the one that runs out first. */
static void open_ports(struct admitted_address *admission, const struct host_rule *host,
                       uint32_t rule, uint64_t until)
{
    size_t slot = 0;
    for (size_t i = 0; i < ADMITTED_PORTS; i++) {
        if (admission->ports[i].until != 0 && admission->ports[i].span.rule == rule) {
            slot = i;
            break;
        }
        if (admission->ports[i].until < admission->ports[slot].until)
            slot = i;
    }
    const uint32_t plane = host->udp ? SERVICE_UDP : 0;
    admission->ports[slot].until = until;
    admission->ports[slot].span =
        (struct table_span){plane | host->first_port, plane | host->last_port, rule};
    admission->ports[slot].sensitive = host->first_port == host->last_port;
}

/* Returns whether the guest can now reach the address. */
static bool admit(const struct admitter *admitter, const char *name, ip_address address)
{
    const struct admitter_config *config = &admitter->config;
    const struct wide_address key = ip_to_wide(address);
    struct admitted_address admission = {0};
    bpf_map_lookup_elem(config->filter->admitted, &key, &admission);

    struct decision decision = {.event = "admit", .verdict.reason = REASON_NOT_LISTED};
    struct net_target target = {address, name, true, netlink_is_local(admitter->routes, address)};
    decision.target = target;
    vec_each (rule, config->rules) {
        if (!host_rule_has_name(&rule->host, name))
            continue;
        target.udp = rule->host.udp;
        /* Any port that the rule has will do, and a range lacks the sensitive ones. */
        target.port = rule->host.last_port;
        while (target.port > rule->host.first_port &&
               !net_rule_has_port(rule, target.port, target.udp))
            target.port--;
        if (net_decide(&(struct net_rules){rule, 1, 1}, &target).rule != NULL)
            open_ports(&admission, &rule->host, (uint32_t)(rule - config->rules->items),
                       boot_time() + config->window_ms * MILLISECOND);
        if (decision.verdict.rule == NULL)
            decision.verdict = net_decide(config->rules, &target);
    }
    bool open = decision.verdict.rule != NULL &&
                bpf_map_update_elem(config->filter->admitted, &key, &admission, BPF_ANY) == 0;
    journal_write(config->journal, &decision);
    return open;
}

static void resolved(struct lookup_waiter *waiter, const struct lookup_result *result)
{
    struct request *request = CONTAINER_OF(waiter, struct request, waiter);
    struct admitter *admitter = request->admitter;
    const struct dns_query *query = &request->exchange.query;
    struct addresses open = {0};
    for (size_t i = 0; i < result->addresses.count; i++) {
        ip_address address = result->addresses.items[i];
        if (ip_is_v4(address) == (query->type == DNS_TYPE_A) &&
            admit(admitter, query->name, address))
            open.items[open.count++] = address;
    }
    /* Half the window, so that a client which uses an answer at its last second is in time. */
    const uint64_t ttl = admitter->config.window_ms / 2000;
    struct dns_answer answer = {DNS_NOERROR, open.items, open.count,
                                ttl < LONGEST_TTL ? (uint32_t)ttl : LONGEST_TTL};
    if (result->failure != 0 && result->failure != EAI_NODATA)
        answer.status = result->failure == EAI_NONAME ? DNS_NXDOMAIN : DNS_SERVFAIL;
    nameserver_reply(admitter->server, &request->exchange, &answer);
    admitter->pending--;
    free(request);
}

static void resolve(void *context, const struct exchange *exchange)
{
    struct admitter *admitter = context;
    if (admitter->pending == MOST_PENDING) {
        nameserver_reply(admitter->server, exchange, &(struct dns_answer){.status = DNS_SERVFAIL});
        return;
    }
    struct request *request = mem_alloc(sizeof(*request));
    *request = (struct request){{.done = resolved}, admitter, *exchange};
    admitter->pending++;
    lookup_start(admitter->lookups, exchange->query.name, &request->waiter);
}

struct nameserver *admitter_create(const struct admitter_config *config, struct error *error)
{
    struct lookups *lookups = lookups_create(config->loop, error);
    struct netlink *routes = lookups ? netlink_open(NETLINK_ROUTE, error) : NULL;
    if (routes == NULL)
        return NULL;
    struct admitter *admitter = mem_alloc(sizeof(*admitter));
    *admitter = (struct admitter){.config = *config, .lookups = lookups, .routes = routes};
    admitter->server = nameserver_create(&(struct nameserver_config){
        .loop = config->loop,
        .rules = config->rules,
        .journal = config->journal,
        .resolve = resolve,
        .context = admitter,
    });
    return admitter->server;
}

/* The place in `rules` of the previous policy's rule, or TABLE_NONE. */
static uint32_t renumber(const struct tc_filter *previous, uint32_t old,
                         const struct net_rules *rules)
{
    struct label label;
    tc_filter_read_label(previous, old + 1, &label);
    vec_each (rule, rules) {
        if (str_equal(rule->text, label.text))
            return (uint32_t)(rule - rules->items);
    }
    return TABLE_NONE;
}

void admissions_inherit(const struct tc_filter *previous, const struct tc_filter *filter,
                        const struct net_rules *rules)
{
    struct wide_address address;
    for (const void *last = NULL; bpf_map_get_next_key(previous->admitted, last, &address) == 0;
         last = &address) {
        struct admitted_address admission = {0};
        bpf_map_lookup_elem(previous->admitted, &address, &admission);
        for (size_t i = 0; i < ADMITTED_PORTS; i++) {
            uint32_t *rule = &admission.ports[i].span.rule;
            if (admission.ports[i].until != 0 &&
                (*rule = renumber(previous, *rule, rules)) == TABLE_NONE)
                admission.ports[i].until = 0;
        }
        bpf_map_update_elem(filter->admitted, &address, &admission, BPF_ANY);
    }

    /* The guest can change this map meanwhile, which restarts the walk; so the walk has a bound. */
    struct flow_key key;
    const void *last = NULL;
    for (int left = 4 * MOST_FLOWS;
         left > 0 && bpf_map_get_next_key(previous->flows, last, &key) == 0; left--, last = &key) {
        struct flow flow;
        if (bpf_map_lookup_elem(previous->flows, &key, &flow) == 0 &&
            (flow.rule = renumber(previous, flow.rule, rules)) != TABLE_NONE)
            bpf_map_update_elem(filter->flows, &key, &flow, BPF_ANY);
    }
}
