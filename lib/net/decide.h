/*
 * The decision: may the command reach this name or address on this port? It is a pure function.
 * `check`, the DNS gate and the gateway call it, and the tests hold the eBPF programs to it.
 */
#pragma once

#include "bpf/table.h"
#include "plan/host.h"

struct net_rule {
    struct host_rule host;
    /* From allow-private. */
    bool private;
    /* As a line of a policy, and where that line is. */
    char *text;
    char *origin;
};

struct net_rules {
    struct net_rule *items;
    size_t count;
    size_t capacity;
};

MUST_CHECK int net_rules_add(struct net_rules *rules, const char *text, bool private,
                             const char *origin, struct error *error);
void net_rules_free(struct net_rules *rules);
bool net_rules_have_names(const struct net_rules *rules);

/* A name, an address, or a name with the address that it resolved to. */
struct net_target {
    ip_address address;
    /* Canonical, or NULL. */
    const char *name;
    bool has_address;
    /* The address is one of this host's. */
    bool own;
    bool udp;
    uint16_t port;
};

struct net_verdict {
    enum net_reason reason;
    /* The rule that allows it, or NULL. */
    const struct net_rule *rule;
};

/* Of several rules that allow an address, the longest prefix is named, then the first listed. */
struct net_verdict net_decide(const struct net_rules *rules, const struct net_target *target);
/* A rule that allows some port of this name, an exact one before a wildcard, or NULL. */
const struct net_rule *net_rule_for_name(const struct net_rules *rules, const char *name);

bool net_rule_has_name(const struct net_rule *rule, const char *name);
bool net_rule_has_port(const struct net_rule *rule, uint16_t port, bool udp);

bool net_reason_allows(enum net_reason reason);
const char *net_reason_name(enum net_reason reason);
const char *net_reason_text(enum net_reason reason);

/* HOST:PORT. The caller frees it. */
char *net_target_format(const struct net_target *target);
/* The line of a policy that would lift this denial, or NULL if none would. The caller frees it. */
char *net_advice(const struct net_target *target, enum net_reason reason);
