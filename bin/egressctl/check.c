#include <stdio.h>

#include "base/program.h"
#include "commands.h"
#include "net/netlink.h"
#include "net/request.h"
#include "net/secrets.h"

static int on_option(void *context, int id, const char *value, struct error *error)
{
    (void)id;
    struct net_target *target = context;
    target->has_address = true;
    return ip_parse(value, &target->address) ? 0 : fail(error, "'%s' is not an address", value);
}

static const struct usage usage = {
    "check [OPTION]... [METHOD] HOST[:PORT][/PATH|/udp]",
    "Prints the verdict and the rule behind it. Sends nothing, and looks no name up.",
    (const struct option_spec[]){
        {0, "address", "ADDRESS", "suppose that the name has this address"}, {0}},
    on_option,
    .permute = true,
};

static int read_target(const char *text, struct host_rule *host, struct net_target *target,
                       struct error *error)
{
    if (host_rule_parse(text, host, error) < 0)
        return -1;
    if (host->kind == HOST_WILDCARD || host->first_port != host->last_port ||
        (host->kind == HOST_PREFIX && (host->prefix.bits != 128 || target->has_address)))
        return fail(error, "give one name or one address, and one port");
    if (host->kind == HOST_NAME) {
        target->name = host->name;
    } else {
        target->address = host->prefix.first;
        target->has_address = true;
    }
    target->port = host->first_port;
    target->udp = host->udp;
    if (!target->has_address)
        return 0;
    AUTO_NETLINK struct netlink *routes = netlink_open(NETLINK_ROUTE, error);
    target->own = routes != NULL && netlink_is_local(routes, target->address);
    return routes ? 0 : -1;
}

int command_check(int argc, char **argv)
{
    AUTO_NETWORK_POLICY struct network_policy request = {0};
    struct decision decision = {.event = "check"};
    int status = network_policy_parse(&request, &usage, ANY_NUMBER, argc, argv, &decision.target);
    if (status != PROCEED)
        return status;
    struct error error;
    struct host_rule host;
    char *const *words = request.plan.command;
    if (words[0] == NULL || (words[1] != NULL && (words[2] != NULL || !method_bit(words[0])))) {
        report("usage: egressctl %s", usage.synopsis);
        return EXIT_REFUSED;
    }
    AUTO_FREE char *asked = words[1] ? str_format("%s %s", words[0], words[1]) : str_copy(words[0]);
    AUTO_FREE char *advice = NULL;
    if (read_target(asked, &host, &decision.target, &error) < 0 ||
        secrets_foresee(&request.settings, &request.plan, &error) < 0 ||
        net_decide_asked(&request.settings.rules, &host, &decision.target, &decision, &advice,
                         &error) < 0)
        return refuse(&error);
    journal_write(&(struct journal){0}, &decision);
    const struct net_rule *rule = decision.verdict.rule;
    AUTO_FREE char *what =
        rule ? net_target_format(&decision.target) : decision_describe(&decision);
    AUTO_TEXT struct text origin = {0};
    if (rule == NULL) {
        puts(what);
        return finish_output(EXIT_DENIED);
    }
    text_add_printable(&origin, rule->origin);
    if (decision.secret != NULL)
        text_addf(&origin, "; it gets the secret %s", decision.secret);
    printf("allowed %s%s%s%s: by `%s` from %s\n", decision.method ? decision.method : "",
           decision.method ? " " : "", what, decision.path ? decision.path : "", rule->text,
           origin.data);
    return finish_output(0);
}
