/* The [network] section of a policy, in the form that egressctl works from. */
#pragma once

#include "base/effort.h"
#include "net/decide.h"
#include "net/proxy.h"
#include "plan/plan.h"

/* In the order of the key's choices. */
enum net_response {
    RESPONSE_LOG,
    RESPONSE_FREEZE,
    RESPONSE_KILL,
};

struct port_list {
    uint16_t *items;
    size_t count;
    size_t capacity;
};

struct net_settings {
    struct net_rules rules;
    struct port_list host_ports;
    struct port_list published;
    /* Not used until proxy_configure is called. */
    struct proxy proxy;
    uint64_t max_connections;
    uint64_t max_sent;
    enum net_response on_violation;
    bool audit;
};

MUST_CHECK int net_settings_load(struct net_settings *settings, const struct plan *plan,
                                 struct error *error);
void net_settings_free(struct net_settings *settings);
#define AUTO_SETTINGS __attribute__((cleanup(net_settings_free)))

bool port_list_has(const struct port_list *list, uint16_t port);

/* Refuses, unless excused, a policy with any of these keys. The list ends in KEY_COUNT. */
MUST_CHECK int net_settings_exclude(const struct plan *plan, const enum key *keys,
                                    const char *subcommand, struct best_effort *effort,
                                    struct error *error);
/* The same for name rules, with the feature "names". */
MUST_CHECK int net_settings_exclude_names(const struct net_settings *settings,
                                          const char *subcommand, struct best_effort *effort,
                                          struct error *error);
