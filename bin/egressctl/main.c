/* egressctl: only the named hosts. See egressctl(1). */
#include <stdio.h>

#include "base/events.h"
#include "base/program.h"
#include "base/suggest.h"
#include "commands.h"

static const struct {
    const char *name;
    subcommand *run;
    const char *summary;
} commands[] = {
    {"run", command_run, "run a command that reaches only the hosts allowed"},
    {"check", command_check, "give the verdict on a host and port, sending nothing"},
    {"profile", command_profile, "save a package manager's hosts as a profile"},
    {"attach", command_attach, "enforce a policy on a TAP or veth, in the kernel"},
    {"detach", command_detach, "take it off again"},
    {"status", command_status, "show the rules and counters of attached devices"},
    {"watch", command_watch, "report, freeze or kill processes that connect elsewhere"},
    {"export", command_export, "write the address rules for Tetragon"},
};

void network_policy_free(struct network_policy *request)
{
    net_settings_free(&request->settings);
    plan_free(&request->plan);
}

static int wrong_operands(const struct usage *usage)
{
    report("usage: egressctl %s", usage->synopsis);
    return EXIT_REFUSED;
}

int network_policy_parse(struct network_policy *request, const struct usage *usage, int operands,
                         int argc, char **argv, void *context)
{
    struct error error;
    struct plan *plan = &request->plan;
    int parsed = arguments_parse(plan, FOR_EGRESSCTL, usage, argc, argv, context, &error);
    if (parsed <= 0)
        return parsed == 0 ? finish_output(0) : refuse(&error);
    if (operands != ANY_NUMBER && argv + argc - plan->command != operands)
        return wrong_operands(usage);
    if (net_settings_load(&request->settings, plan, &error) < 0 ||
        events_open(plan->events, &error) < 0)
        return refuse(&error);
    return PROCEED;
}

int parse_plain(const struct usage *usage, bool optional, int argc, char **argv, void *context,
                const char **operand)
{
    struct error error;
    int first = options_parse(usage, argc, argv, context, &error);
    if (first <= 0)
        return first == 0 ? finish_output(0) : refuse(&error);
    *operand = argv[first];
    return argc - first == 1 || (optional && argc == first) ? PROCEED : wrong_operands(usage);
}

int main(int argc, char **argv)
{
    struct error error;
    if (program_start("egressctl", &error) < 0)
        return refuse(&error);
    struct suggestion suggestion = {.word = argc > 1 ? argv[1] : ""};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (str_equal(suggestion.word, commands[i].name))
            return commands[i].run(argc - 1, argv + 1);
        suggestion_offer(&suggestion, commands[i].name);
    }

    AUTO_TEXT struct text summary = {0};
    text_add(&summary, "Lets a command or a guest reach only the named hosts.\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        text_addf(&summary, "\n  %-9s%s", commands[i].name, commands[i].summary);
    const struct usage usage = {"SUBCOMMAND [OPTION]... [OPERAND]...", summary.data};
    if (options_parse(&usage, argc > 2 ? 2 : argc, argv, NULL, &error) == 0)
        return finish_output(0);
    if (*suggestion.word == '\0' || *suggestion.word == '-')
        report("a subcommand comes first, as in `egressctl run`; see --help");
    else if (suggestion.best != NULL)
        report("unknown subcommand '%s'; did you mean '%s'?", argv[1], suggestion.best);
    else
        report("unknown subcommand '%s'; see --help", argv[1]);
    return EXIT_REFUSED;
}
