#include "trace/hosts.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <json.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "net/request.h"
#include "net/secrets.h"
#include "net/synthetic.h"

bool hosts_is_loopback(ip_address address)
{
    return address == IP6(0, 1) ||
           ip_prefix_has((struct ip_prefix){.first = IP4(0x7f000000), .bits = 96 + 8}, address);
}

static bool is_own(ip_address address)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return true;
    bool own = false;
    for (const struct ifaddrs *each = all; each != NULL; each = each->ifa_next) {
        const void *name = each->ifa_addr;
        const int family = name ? each->ifa_addr->sa_family : AF_UNSPEC;
        if (family == AF_INET)
            own |= address == ip_from_bytes(&((const struct sockaddr_in *)name)->sin_addr, 4);
        if (family == AF_INET6)
            own |= address == ip_from_bytes(&((const struct sockaddr_in6 *)name)->sin6_addr, 16);
    }
    freeifaddrs(all);
    return own;
}

/* Takes a line as net_advice gives it. */
static void add_advice(struct ruling *ruling, const char *line)
{
    const char *open = line ? str_after(line, "allow = ") : NULL;
    const char *private = line ? str_after(line, "allow-private = ") : NULL;
    struct host_rule checked;
    struct error wrong;
    if (line != NULL && str_after(line, "push = ") &&
        strpbrk(line + strlen("push = "), " \t\n") == NULL)
        ruling_add_cure(ruling, KEY_PUSH, str_copy(line + strlen("push = ")));
    if ((open || private) && host_rule_parse(open ? open : private, &checked, &wrong) == 0)
        ruling_add_cure(ruling, open ? KEY_ALLOW : KEY_ALLOW_PRIVATE, host_rule_format(&checked));
}

static struct ruling judge_host_port(const struct plan *plan, uint16_t port)
{
    plan_each (rule, plan, KEY_HOST_PORT) {
        if (rule->number == port)
            return ruling_allow("host-port", "by", rule);
    }
    struct ruling ruling =
        ruling_deny("own-loopback", "the host's loopback is not the sandbox's", NULL);
    ruling_add_cure(&ruling, KEY_HOST_PORT, str_format("%u", port));
    return ruling;
}

int hosts_judge(const struct plan *plan, const struct net_target *given,
                const struct host_rule *asked, bool in_vm, struct ruling *ruling,
                struct error *error)
{
    AUTO_SETTINGS struct net_settings settings = {0};
    if (net_settings_load(&settings, plan, error) < 0 ||
        (asked && secrets_foresee(&settings, plan, error) < 0))
        return -1;
    struct net_target target = *given;
    const bool loopback =
        target.name ? str_equal(target.name, "localhost") : hosts_is_loopback(target.address);
    if (target.udp) {
        *ruling = ruling_deny("protocol", "the gateway carries only TCP", NULL);
    } else if (loopback && in_vm) {
        *ruling = ruling_deny("own-loopback", "a guest knows the host as " GATE_NAME, NULL);
    } else if (loopback || (target.name != NULL && str_equal(target.name, GATE_NAME))) {
        *ruling = judge_host_port(plan, target.port);
    } else {
        target.own = target.has_address && is_own(target.address);
        struct decision decision;
        AUTO_FREE char *advice = NULL;
        if (net_decide_asked(&settings.rules, asked ? asked : &(struct host_rule){0}, &target,
                             &decision, &advice, error) < 0)
            return -1;
        const struct net_verdict verdict = decision.verdict;
        *ruling = verdict.rule     ? ruling_allow("rule", "by", verdict.rule->given)
                  : verdict.denial ? ruling_deny("denied", "by", verdict.denial->given)
                                   : ruling_deny(net_reason_name(verdict.reason),
                                                 net_reason_text(verdict.reason), NULL);
        add_advice(ruling, advice);
        if (settings.audit && verdict.rule == NULL && advice != NULL)
            ruling->verdict = "audit";
    }
    return 0;
}

static const char *field(json_object *object, const char *key)
{
    json_object *value = json_object_object_get(object, key);
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

static void add_narrowest(struct ruling *ruling, json_object *object, enum net_reason reason,
                          const struct net_target *target)
{
    if (reason == REASON_HOST_PORT) {
        ruling_add_cure(ruling, KEY_HOST_PORT, str_format("%u", target->port));
    } else if (reason == REASON_RULE) {
        const bool private = str_after(field(object, "rule"), "allow-private") != NULL;
        const char *rule = field(object, "rule");
        const char *value = strchr(rule, '=');
        struct host_rule host;
        struct error wrong;
        /* A narrow rule stays as it is, since the next run will ask for other paths below it. */
        const bool is_narrow = value != NULL &&
                               host_rule_parse(value + 1 + (value[1] == ' '), &host, &wrong) == 0 &&
                               host_rule_is_narrow(&host);
        AUTO_FREE char *line = net_advice(target, private ? REASON_PRIVATE : REASON_NOT_LISTED);
        /* An opened connection's requests say what it was for. */
        if (!json_object_get_boolean(json_object_object_get(object, "opened")))
            add_advice(ruling, is_narrow ? rule : line);
    } else {
        add_advice(ruling, field(object, "advice"));
    }
}

static bool read_decision(json_object *object, struct gate_event *event)
{
    enum net_reason reason = 0;
    while (reason < REASON_COUNT && !str_equal(field(object, "reason"), net_reason_name(reason)))
        reason++;
    if (!str_equal(field(object, "tool"), "egressctl") || reason == REASON_COUNT ||
        *field(object, "verdict") == '\0')
        return false;
    const char *name = field(object, "name");
    struct net_target target = {.name = *name ? name : NULL};
    target.has_address = ip_parse(field(object, "address"), &target.address);
    event->host = net_target_format(&target);
    target.port = (uint16_t)json_object_get_int(json_object_object_get(object, "port"));
    target.udp = str_equal(field(object, "protocol"), "udp");
    event->subject = net_target_format(&target);
    event->is_request = *field(object, "method") != '\0';
    if (event->is_request) {
        AUTO_FREE char *place = event->subject;
        event->subject =
            str_format("%s %s%s", field(object, "method"), place, field(object, "path"));
    }
    event->is_lookup = str_equal(field(object, "event"), "dns");

    struct ruling *ruling = &event->ruling;
    *ruling = (net_reason_allows(reason) ? ruling_allow : ruling_deny)(
        net_reason_name(reason), net_reason_text(reason), NULL);
    if (str_equal(field(object, "verdict"), "audit"))
        ruling->verdict = "audit";
    add_narrowest(ruling, object, reason, &target);
    /* A lookup without advice is one that the resolver made by itself, as for a search domain. */
    ruling->harmless = reason == REASON_CHATTER || (event->is_lookup && !ruling->cure[0].value);
    return true;
}

bool hosts_read_event(const char *line, struct gate_event *event)
{
    json_object *object = json_tokener_parse(line);
    const bool found =
        json_object_is_type(object, json_type_object) && read_decision(object, event);
    json_object_put(object);
    return found;
}

bool hosts_is_listening(pid_t process, uint16_t port)
{
    /* A listener's port is followed by a peer of all zeroes, and state 0A. */
    static const char *const tables[][2] = {{"tcp", "00000000"},
                                            {"tcp6", "00000000000000000000000000000000"}};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        AUTO_FREE char *path = str_format("/proc/%d/net/%s", process, tables[i][0]);
        AUTO_FREE char *row = str_format(":%04X %s:0000 0A ", port, tables[i][1]);
        AUTO_TEXT struct text sockets = {0};
        struct error unreadable;
        if (file_read(AT_FDCWD, path, 16 << 20, &sockets, &unreadable) == 0 &&
            strstr(text_string(&sockets), row) != NULL)
            return true;
    }
    return false;
}
