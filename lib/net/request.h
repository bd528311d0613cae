/*
 * The decision on one HTTP request, and on one branch of a push. These are pure functions, which
 * the opener, `egressctl check` and --explain call.
 */
#pragma once

#include "net/journal.h"

struct net_request {
    const char *method;
    /* As it was sent, without the query. */
    const char *path;
    /* It only fetches, whatever its method, as git's POST to git-upload-pack does. */
    bool is_download;
};

/* The rule by which this name and port get a secret, or NULL. */
const struct net_rule *net_secret_for(const struct net_rules *rules,
                                      const struct net_target *target);
/* Whether each request to a target that net_decide allows must be read. */
bool net_is_opened(const struct net_rules *rules, const struct net_target *target);

typedef VEC(struct host_rule) host_rule_list;

/* Adds the hosts that these rules may open, but for those below another. */
void net_rules_openable(const struct net_rules *rules, host_rule_list *hosts);
/* Whether every name of a rule is one of those, or below one. */
bool hosts_cover(const host_rule_list *hosts, const struct host_rule *host);
/* Whether a rule looks at the methods or paths of the requests to this target. */
bool net_is_narrowed(const struct net_rules *rules, const struct net_target *target);

struct net_verdict net_decide_request(const struct net_rules *rules,
                                      const struct net_target *target,
                                      const struct net_request *request);
/* The narrowest line that allows it, or NULL if no line can. The caller frees it. */
char *net_request_advice(const struct net_target *target, const struct net_request *request,
                         bool private);

/*
 * The verdict on a rule that names one host and port, and perhaps one method and a path, as a user
 * asks about them. It fills in the request, and `advice` gets a line or NULL. The caller frees
 * that.
 */
MUST_CHECK int net_decide_asked(const struct net_rules *rules, const struct host_rule *asked,
                                const struct net_target *target, struct decision *decision,
                                char **advice, struct error *error);

/* Whether a push to this target is limited to what the push rules name. */
bool net_limits_pushes(const struct net_rules *rules, const struct net_target *target);
/* `reference` is a whole name, such as refs/heads/main. */
bool net_allows_push(const struct net_rules *rules, const char *reference);
/* The line that would allow it. The caller frees it. */
char *net_push_advice(const char *reference);
/* For a private host whose rules limit requests: a line that keeps to those limits. Else NULL. */
char *net_narrow_advice(const struct net_rules *rules, const struct net_target *target,
                        enum net_reason reason);
