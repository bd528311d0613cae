/*
 * The decision: may the command reach this name or address on this port? It is a pure function.
 * `check`, the DNS gate and the gateway call it, and the tests hold the eBPF programs to it.
 */
#pragma once

#include "base/strlist.h"
#include "bpf/table.h"
#include "plan/host.h"
#include "plan/rule.h"

struct net_rule {
    struct host_rule host;
    /* From allow-private. */
    bool private;
    /* As a line of a policy, and where that line is. */
    char *text;
    char *origin;
    /* Among the secrets, its name. */
    char *secret;
    /* The plan's rule behind it, or NULL. */
    const struct rule *given;
};

typedef VEC(struct net_rule) net_rule_list;

struct net_rules {
    /* Those that allow. */
    struct net_rule *items;
    size_t count;
    size_t capacity;

    net_rule_list denials;
    /* The hosts that get a secret. */
    net_rule_list secrets;
    /* Globs of the branches that git may push to. */
    struct strlist pushes;
};

MUST_CHECK int net_rules_add(struct net_rules *rules, const char *text, bool private,
                             const char *origin, struct error *error);
MUST_CHECK int net_rules_deny(struct net_rules *rules, const char *text, const char *origin,
                              struct error *error);
void net_rule_free(struct net_rule *rule);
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
    /* With REASON_DENIED, the one that denies it. */
    const struct net_rule *denial;
};

/*
 * A narrow rule allows the connection, and net/request.h then judges each request. Of several rules
 * that allow an address, the longest prefix is named, then the first listed.
 */
struct net_verdict net_decide(const struct net_rules *rules, const struct net_target *target);
/* A rule that allows some port of this name, an exact one before a wildcard, or NULL. */
const struct net_rule *net_rule_for_name(const struct net_rules *rules, const char *name);
/* A rule that denies all of this name, or NULL. */
const struct net_rule *net_denial_for_name(const struct net_rules *rules, const char *name);

bool net_rule_has_port(const struct net_rule *rule, uint16_t port, bool udp);
/* Whether a rule is about the target's name and port. A denial's ranges leave no port out. */
bool net_rule_names(const struct net_rule *rule, const struct net_target *target, bool is_denial);

bool net_reason_allows(enum net_reason reason);
const char *net_reason_name(enum net_reason reason);
const char *net_reason_text(enum net_reason reason);

/* HOST:PORT. The caller frees it. */
char *net_target_format(const struct net_target *target);
/* The narrowest rule for the target. */
struct host_rule net_target_rule(const struct net_target *target);
/* The caller frees it. */
char *net_rule_line(const struct host_rule *host, bool private);
/* The line of a policy that would lift this denial, or NULL if none would. The caller frees it. */
char *net_advice(const struct net_target *target, enum net_reason reason);
