/* fcsnap: makes, inspects and pools snapshots of microVMs. See fcsnap(1). */
#include "base/program.h"
#include "base/suggest.h"
#include "base/text.h"
#include "commands.h"

static const struct {
    const char *name;
    subcommand *run;
    const char *summary;
} commands[] = {
    {"create", command_create, "run a set-up command, and save the machine"},
    {"info", command_info, "show what a snapshot holds"},
    {"verify", command_verify, "check that it is whole, and fits this host"},
    {"pool", command_pool, "keep clones ready for fcboot --pool"},
};

int parse_with_operand(struct plan *plan, const struct usage *usage, int argc, char **argv,
                       void *context, const char **operand)
{
    struct error error;
    const int leads = argc > 1 && *argv[1] != '-';
    *operand = leads ? argv[1] : NULL;
    const int parsed =
        arguments_parse(plan, FOR_FCBOOT, usage, argc - leads, argv + leads, context, &error);
    if (parsed <= 0)
        return parsed == 0 ? finish_output(0) : refuse(&error);
    /* After "--" comes the command, whose name must not be taken for the snapshot's. */
    char **next = plan->command;
    if (!leads && *next != NULL && !str_equal(next[-1], "--")) {
        *operand = *next++;
        plan->command = next + (*next != NULL && str_equal(*next, "--"));
    }
    if (*operand == NULL) {
        report("usage: fcsnap %s", usage->synopsis);
        return EXIT_REFUSED;
    }
    plan_each_flag (argument, plan) {
        if (argument->key != KEY_SNAPSHOT && argument->key != KEY_POOL)
            continue;
        report("--%s is fcboot's; usage: fcsnap %s", key_flag(argument->key, FOR_FCBOOT),
               usage->synopsis);
        return EXIT_REFUSED;
    }
    return PROCEED;
}

int expect_no_command(const struct plan *plan, bool boots, struct error *error)
{
    const bool has_effect[KEY_COUNT] = {
        [KEY_INCLUDE] = true,    [KEY_ROOTFS] = true,      [KEY_KERNEL] = true, [KEY_VMM] = true,
        [KEY_VCPUS] = true,      [KEY_RAM] = true,         [KEY_DISK] = true,   [KEY_USER] = boots,
        [KEY_TIMEOUT] = boots,   [KEY_KILL_AFTER] = boots, [KEY_IMAGE] = true,  [KEY_PULL] = true,
        [KEY_PLAIN_HTTP] = true, [KEY_VM] = true,
    };
    if (plan->command[0] != NULL)
        return fail(error, "unexpected '%s'; see --help", plan->command[0]);
    plan_each_flag (argument, plan) {
        if (!has_effect[argument->key])
            return fail(error, "--%s has no effect without a command; give it to fcboot",
                        key_flag(argument->key, FOR_FCBOOT));
    }
    return 0;
}

int main(int argc, char **argv)
{
    struct error error;
    if (program_start("fcsnap", &error) < 0)
        return refuse(&error);
    struct suggestion suggestion = {.word = argc > 1 ? argv[1] : ""};
    AUTO_TEXT struct text summary = {0};
    text_add(&summary, "Saves microVMs, so that fcboot can start clones of them.\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (str_equal(suggestion.word, commands[i].name))
            return commands[i].run(argc - 1, argv + 1);
        suggestion_offer(&suggestion, commands[i].name);
        text_addf(&summary, "\n  %-8s%s", commands[i].name, commands[i].summary);
    }

    const struct usage usage = {.synopsis = "SUBCOMMAND SNAP [OPTION]...", .summary = summary.data};
    if (options_parse(&usage, argc > 2 ? 2 : argc, argv, NULL, &error) == 0)
        return finish_output(0);
    if (*suggestion.word == '\0' || *suggestion.word == '-')
        report("a subcommand comes first, as in `fcsnap create`; see --help");
    else if (suggestion.best != NULL)
        report("unknown subcommand '%s'; did you mean '%s'?", argv[1], suggestion.best);
    else
        report("unknown subcommand '%s'; see --help", argv[1]);
    return EXIT_REFUSED;
}
