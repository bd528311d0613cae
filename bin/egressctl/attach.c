#include <netinet/ether.h>
#include <stdlib.h>
#include <string.h>

#include "base/events.h"
#include "base/program.h"
#include "base/units.h"
#include "commands.h"
#include "resolver.h"
#include "tc/admit.h"
#include "tc/device.h"
#include "tc/filter.h"
#include "tc/hook.h"
#include "tc/xdp.h"

enum {
    OPTION_HOOK,
    OPTION_SOURCE,
    OPTION_MAC,
    OPTION_WINDOW
};
enum {
    DEFAULT_WINDOW_MS = 120000,
    LONGEST_WINDOW_MS = 7 * 86400000
};

struct options {
    struct link_config link;
    uint64_t window_ms;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct options *options = context;
    struct ip_prefix prefix;
    struct ether_addr mac;
    if (id == OPTION_HOOK) {
        options->link.xdp = str_equal(value, "xdp");
        return options->link.xdp || str_equal(value, "tc")
                   ? 0
                   : fail(error, "'%s' is not tc or xdp", value);
    }
    if (id == OPTION_SOURCE)
        return ip_prefix_parse(value, &prefix)
                   ? link_add_source(&options->link, prefix, error)
                   : fail(error, "'%s' is not an address or a prefix", value);
    if (id == OPTION_WINDOW) {
        if (parse_duration(value, &options->window_ms, error) < 0)
            return -1;
        return options->window_ms > 0 && options->window_ms <= LONGEST_WINDOW_MS
                   ? 0
                   : fail(error, "'%s' is not between 1ms and 7d", value);
    }
    if (ether_aton_r(value, &mac) == NULL)
        return fail(error, "'%s' is not a MAC address", value);
    memcpy(options->link.mac, &mac, sizeof(mac));
    options->link.check_mac = true;
    return 0;
}

static const struct usage usage = {
    "attach [OPTION]... DEVICE",
    "Enforces a policy on what comes in from a TAP or veth, in place of any earlier one.\n"
    "With name rules it stays in the foreground, as the guest's resolver.",
    (const struct option_spec[]){
        {OPTION_HOOK, "hook", "HOOK", "tc or xdp, which drops earlier (default: tc)"},
        {OPTION_SOURCE, "source", "PREFIX", "the guest's address (default: the device's subnets)"},
        {OPTION_MAC, "mac", "MAC", "the guest's MAC address (default: any)"},
        {OPTION_WINDOW, "admit-for", "TIME", "how long an answer opens its address (default: 2m)"},
        {0}},
    on_option,
    .permute = true,
};

static int load(struct tc_filter *filter, const char *name, const struct net_rules *rules,
                struct link_config *link, struct error *error)
{
    struct ip_list own = {0};
    link->names = net_rules_have_names(rules);
    int result = device_survey(name, link, &own, error);
    if (result == 0)
        result = tc_filter_load(filter, rules, &own, link, error);
    free(own.items);
    return result;
}

/*
 * A resolver leaves only when the new program is ready, and that goes on only when it has left. The
 * TC program enforces the whole policy, so while an older XDP program is still before it, only what
 * both policies allow passes.
 */
static int swap_in(int device, const struct tc_filter *filter, const struct net_rules *rules,
                   struct error *error)
{
    AUTO_FILTER struct tc_filter previous = FILTER_NONE;
    int found = hook_find(device, &previous, error);
    if (found < 0 || (filter->xdp >= 0 && xdp_check_free(device, error) < 0))
        return -1;
    if (found > 0) {
        resolver_dismiss(&previous);
        if (net_rules_have_names(rules))
            admissions_inherit(&previous, filter, rules);
    }
    if (hook_attach(device, filter->program, previous.program, error) < 0)
        return -1;
    return filter->xdp >= 0 ? xdp_attach(device, filter->xdp, error) : xdp_detach(device, error);
}

static int attach(struct network_policy *request, struct options *options, struct error *error)
{
    static const enum key gateway_keys[] = {KEY_HOST_PORT, KEY_PUBLISH,       KEY_MAX_CONNECTIONS,
                                            KEY_MAX_SENT,  KEY_NET_VIOLATION, KEY_AUDIT,
                                            KEY_PROXY_ENV, KEY_COUNT};
    struct plan *plan = &request->plan;
    const struct net_rules *rules = &request->settings.rules;
    const char *name = plan->command[0];
    const int device = device_find(name, error);
    AUTO_FILTER struct tc_filter filter = FILTER_NONE;
    if (device < 0 ||
        net_settings_exclude_requests(&request->settings, plan, "attach", error) < 0 ||
        net_settings_exclude(plan, gateway_keys, "attach", &plan->effort, error) < 0 ||
        load(&filter, name, rules, &options->link, error) < 0)
        return -1;

    struct resolver *resolver = NULL;
    if (options->link.names && (resolver = resolver_create(&filter, rules, &options->link,
                                                           options->window_ms, error)) == NULL)
        return -1;
    if (tc_filter_label(&filter, resolver ? resolver_name(resolver) : "", rules, error) < 0 ||
        swap_in(device, &filter, rules, error) < 0)
        return -1;

    struct event event = event_begin("attach");
    event_string(&event, "device", name);
    event_string(&event, "hook", options->link.xdp ? "xdp" : "tc");
    event_number(&event, "rules", (int64_t)rules->count);
    event_end(&event);
    return resolver ? resolver_serve(resolver, device, &plan->effort, error) : 0;
}

int command_attach(int argc, char **argv)
{
    AUTO_NETWORK_POLICY struct network_policy request = {0};
    struct options options = {.window_ms = DEFAULT_WINDOW_MS};
    int status = network_policy_parse(&request, &usage, 1, argc, argv, &options);
    if (status != PROCEED)
        return status;
    struct error error;
    return attach(&request, &options, &error) < 0 ? refuse(&error) : 0;
}
