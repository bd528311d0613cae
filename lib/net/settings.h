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
    struct port_pair *items;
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
    bool asks;
};

MUST_CHECK int net_settings_load(struct net_settings *settings, const struct plan *plan,
                                 struct error *error);
void net_settings_free(struct net_settings *settings);
#define AUTO_SETTINGS __attribute__((cleanup(net_settings_free)))

/* Whether --grant and --revoke take rules with this key. */
bool net_key_can_change(enum key key);
/* Reads "KEY = VALUE" for such a key, or a value of `allow`. Gives the value as it is kept. */
char *net_change_parse(const char *text, enum key *key, struct error *error);
/* For such a key. Granting what is there already does nothing; revoking what is not is an error. */
MUST_CHECK int net_settings_change(struct net_settings *settings, bool grants, enum key key,
                                   const char *value, struct error *error);
/*
 * Takes the secrets that were found, each as "NAME@HOST[:PORT]" or, if it is for downloads only,
 * as "NAME@GET,HEAD HOST[:PORT]". Allows each host that no rule names.
 */
MUST_CHECK int net_settings_bind(struct net_settings *settings, const struct plan *plan,
                                 const struct strlist *bindings, struct error *error);

/* The port that a connection to `near` leads to, or 0. */
uint16_t port_list_find(const struct port_list *list, uint16_t near);

/* Refuses, unless excused, a policy with any of these keys. The list ends in KEY_COUNT. */
MUST_CHECK int net_settings_exclude(const struct plan *plan, const enum key *keys,
                                    const char *subcommand, struct best_effort *effort,
                                    struct error *error);
/* The same for name rules, with the feature "names". */
MUST_CHECK int net_settings_exclude_names(const struct net_settings *settings,
                                          const char *subcommand, struct best_effort *effort,
                                          struct error *error);
/* Refuses the rules that only a gateway can keep, and that nothing excuses. */
MUST_CHECK int net_settings_exclude_requests(const struct net_settings *settings,
                                             const struct plan *plan, const char *subcommand,
                                             struct error *error);
