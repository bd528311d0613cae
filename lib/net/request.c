#include "net/request.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "net/http.h"
#include "plan/url_path.h"

#define BRANCHES "refs/heads/"

const struct net_rule *net_secret_for(const struct net_rules *rules,
                                      const struct net_target *target)
{
    vec_each (rule, &rules->secrets) {
        if (net_rule_names(rule, target, false))
            return rule;
    }
    return NULL;
}

/* Plain HTTP to the same name would be a way round the check for other accounts. */
static bool is_secrets_host(const struct net_rules *rules, const struct net_target *target)
{
    vec_each (rule, &rules->secrets) {
        if (target->name != NULL && host_rule_has_name(&rule->host, target->name) &&
            (target->port == HTTP_PORT || target->port == rule->host.first_port))
            return true;
    }
    return false;
}

bool net_is_narrowed(const struct net_rules *rules, const struct net_target *target)
{
    vec_each (rule, &rules->denials) {
        if (host_rule_is_narrow(&rule->host) && net_rule_names(rule, target, true))
            return true;
    }
    bool is_named = false;
    vec_each (rule, rules) {
        if (!net_rule_names(rule, target, false))
            continue;
        if (!host_rule_is_narrow(&rule->host))
            return false;
        is_named = true;
    }
    return is_named;
}

bool net_is_opened(const struct net_rules *rules, const struct net_target *target)
{
    return is_secrets_host(rules, target) || net_is_narrowed(rules, target);
}

bool hosts_cover(const host_rule_list *hosts, const struct host_rule *host)
{
    vec_each (each, hosts) {
        struct host_rule below = *each;
        below.kind = HOST_WILDCARD;
        if (str_equal(each->name, host->name) || host_rule_has_name(&below, host->name))
            return true;
    }
    return false;
}

static void add_openable(const struct net_rule *rules, size_t count, bool are_secrets,
                         host_rule_list *hosts)
{
    for (size_t i = 0; i < count; i++) {
        if ((are_secrets || host_rule_is_narrow(&rules[i].host)) &&
            !hosts_cover(hosts, &rules[i].host))
            vec_push(hosts, rules[i].host);
    }
}

void net_rules_openable(const struct net_rules *rules, host_rule_list *hosts)
{
    add_openable(rules->secrets.items, rules->secrets.count, true, hosts);
    add_openable(rules->items, rules->count, false, hosts);
    add_openable(rules->denials.items, rules->denials.count, false, hosts);
}

static bool has_path(const struct host_rule *host, const char *path, bool ignores_case)
{
    AUTO_TEXT struct text glob = {0};
    url_unescape(&glob, host->path, strlen(host->path));
    return glob.length == 0 || url_path_matches(glob.data, path, ignores_case);
}

/* Many servers ignore case, a segment's parameters and a final slash, so a denial does too. */
static bool denies_path(const struct host_rule *host, const char *path)
{
    AUTO_TEXT struct text plain = {0};
    for (const char *rest = path; *rest != '\0'; rest += strcspn(rest, "/")) {
        const size_t length = strcspn(rest + 1, "/;") + 1;
        text_add_n(&plain, rest, length > 1 ? length : 0);
        rest += length;
    }
    if (has_path(host, path, true) || has_path(host, text_string(&plain), true))
        return true;
    text_add(&plain, "/");
    return has_path(host, plain.data, true);
}

static unsigned bit_of(const char *method)
{
    char upper[sizeof("OPTIONS") + 1] = "";
    for (size_t i = 0; i + 1 < sizeof(upper) && method[i] != '\0'; i++)
        upper[i] = (char)toupper((unsigned char)method[i]);
    return method_bit(upper);
}

struct net_verdict net_decide_request(const struct net_rules *rules,
                                      const struct net_target *target,
                                      const struct net_request *request)
{
    const struct net_verdict whole = net_decide(rules, target);
    if (whole.reason == REASON_DENIED || !net_is_narrowed(rules, target))
        return whole;
    AUTO_TEXT struct text path = {0};
    const bool is_plain = url_path_decode(request->path, &path);
    const unsigned method = bit_of(request->method);
    vec_each (rule, &rules->denials) {
        const struct host_rule *host = &rule->host;
        if (!net_rule_names(rule, target, true) || (host->methods && !(host->methods & method)))
            continue;
        if (*host->path != '\0' && !is_plain)
            return (struct net_verdict){REASON_AMBIGUOUS};
        if (*host->path == '\0' || denies_path(host, path.data))
            return (struct net_verdict){REASON_DENIED, NULL, rule};
    }
    const unsigned methods = method | (request->is_download ? method_bit("GET") : 0);
    vec_each (rule, rules) {
        const struct host_rule *host = &rule->host;
        if (whole.rule != NULL && net_rule_names(rule, target, false) &&
            (host->methods == 0 || (host->methods & methods)) &&
            (*host->path == '\0' || (is_plain && has_path(host, path.data, false))))
            return (struct net_verdict){REASON_RULE, rule};
    }
    return whole.rule ? (struct net_verdict){is_plain ? REASON_REQUEST : REASON_AMBIGUOUS} : whole;
}

char *net_narrow_advice(const struct net_rules *rules, const struct net_target *target,
                        enum net_reason reason)
{
    if (reason != REASON_PRIVATE || !net_is_narrowed(rules, target))
        return NULL;
    struct host_rule host = net_target_rule(target);
    vec_each (rule, rules) {
        if (!net_rule_names(rule, target, false) || !host_rule_is_narrow(&rule->host))
            continue;
        host.methods = rule->host.methods;
        memcpy(host.path, rule->host.path, sizeof(host.path));
        return net_rule_line(&host, true);
    }
    return NULL;
}

char *net_request_advice(const struct net_target *target, const struct net_request *request,
                         bool private)
{
    struct host_rule host = net_target_rule(target);
    AUTO_TEXT struct text path = {0};
    if (target->name == NULL || !url_path_decode(request->path, &path))
        return NULL;
    text_truncate(&path, 0);
    for (const char *c = request->path; *c != '\0'; c++)
        text_addf(&path, strchr(",\"'$`", *c) || *c & 0x80 ? "%%%02X" : "%c", (unsigned char)*c);
    /* These would read as a wildcard and as a protocol. */
    if (path.length >= sizeof(host.path) || strchr(path.data, '*') ||
        strcasestr(path.data, "%2a") || strcasecmp(path.data, "/tcp") == 0 ||
        strcasecmp(path.data, "/udp") == 0)
        return NULL;
    memcpy(host.path, path.data, path.length + 1);
    host.methods = bit_of(request->is_download && bit_of(request->method) != method_bit("HEAD")
                              ? "GET"
                              : request->method);
    return net_rule_line(&host, private);
}

int net_decide_asked(const struct net_rules *rules, const struct host_rule *asked,
                     const struct net_target *target, struct decision *decision, char **advice,
                     struct error *error)
{
    if ((asked->methods & (asked->methods - 1)) != 0 || strchr(asked->path, '*') != NULL)
        return fail(error, "give one method, and a path without '*'");
    const struct net_request request = {asked->methods ? method_name(asked->methods) : "GET",
                                        *asked->path ? asked->path : "/"};
    const bool is_request = host_rule_is_narrow(asked);
    const struct net_verdict whole = net_decide(rules, target);
    const struct net_rule *secret = net_secret_for(rules, target);
    decision->target = *target;
    decision->verdict = is_request ? net_decide_request(rules, target, &request) : whole;
    decision->method = is_request ? request.method : NULL;
    decision->path = is_request ? request.path : NULL;
    decision->is_opened = whole.rule != NULL && net_is_opened(rules, target);
    decision->secret = secret && decision->verdict.rule ? secret->secret : NULL;
    *advice = decision->verdict.reason == REASON_REQUEST
                  ? net_request_advice(target, &request, whole.rule && whole.rule->private)
                  : net_narrow_advice(rules, target, decision->verdict.reason) ?: net_advice(target, decision->verdict.reason);
    decision->advice = *advice ? *advice : "";
    return 0;
}

bool net_limits_pushes(const struct net_rules *rules, const struct net_target *target)
{
    return rules->pushes.count > 0 || is_secrets_host(rules, target);
}

/* As in a refspec, "*" takes slashes too. */
bool net_allows_push(const struct net_rules *rules, const char *reference)
{
    vec_each (glob, &rules->pushes) {
        const char *name = str_after(*glob, "refs/") ? reference : str_after(reference, BRANCHES);
        if (name != NULL && strstr(name, "..") == NULL && fnmatch(*glob, name, 0) == 0)
            return true;
    }
    return false;
}

char *net_push_advice(const char *reference)
{
    const char *branch = str_after(reference, BRANCHES);
    return str_format("push = %s", branch && !str_after(branch, "refs/") ? branch : reference);
}
