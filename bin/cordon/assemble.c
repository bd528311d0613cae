/* Which programs a policy needs, and what each is told. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "launch.h"
#include "wasi/binary.h"

enum {
    PROCESS_TIER = FOR_NSWRAP | FOR_LLWRAP | FOR_SCWRAP
};

/* In the order of the chain. */
static const struct link {
    unsigned program;
    const char *name;
    const char *subcommand;
} links[] = {
    {FOR_CGWRAP, "cgwrap"},   {FOR_EGRESSCTL, "egressctl", "run"},
    {FOR_NSWRAP, "holdwrap"}, {FOR_NSWRAP, "nswrap"},
    {FOR_LLWRAP, "llwrap"},   {FOR_SCWRAP, "scwrap"},
    {FOR_FCBOOT, "fcboot"},   {FOR_WASIWRAP, "wasiwrap"},
};

/* A bare name is for PATH to find, so a file of that name here is not looked at. */
static bool is_webassembly(const char *command)
{
    const char *ending = strrchr(command, '.');
    return (ending != NULL && str_equal(ending, ".wasm")) ||
           (strchr(command, '/') != NULL && binary_is_wasm(command));
}

bool asks_for_vm(const struct policy *policy)
{
    return policy_last(policy, KEY_ROOTFS) || policy_last(policy, KEY_SNAPSHOT) ||
           policy_last(policy, KEY_POOL);
}

/*
 * The process tier always has nswrap: without it "read-only" would not stop chmod, and "nothing
 * else" would not cover signals, terminals or, on most kernels, Unix sockets.
 */
static unsigned programs_for(const struct launch *launch)
{
    const struct policy *policy = &launch->invocation.policy;
    unsigned programs = PROCESS_TIER;
    if (asks_for_vm(policy))
        programs = FOR_FCBOOT;
    else if (launch->command.count > 0 && is_webassembly(launch->command.items[0]))
        programs = FOR_WASIWRAP;
    if (programs != FOR_WASIWRAP && policy_has_egress(policy))
        programs |= FOR_EGRESSCTL;
    vec_each (rule, &policy->rules) {
        unsigned takers = key_specs[rule->key].programs;
        if ((takers & programs) == 0)
            programs |= takers & FOR_CGWRAP;
    }
    return programs;
}

/* Refuses what no program of this chain would act on, or what they could not all read. */
static int check(const struct launch *launch, unsigned programs, struct error *error)
{
    const struct policy *policy = &launch->invocation.policy;
    vec_each (source, &policy->sources) {
        if ((*source)->once_only)
            return fail(error, "each program of the chain reads the policy, so %s must be a file",
                        (*source)->name);
    }
    vec_each (argument, &policy->arguments) {
        if ((key_specs[argument->key].programs & programs) == 0)
            return fail(error, "--%s has no effect in this tier; see cordon(1)",
                        key_flag(argument->key, FOR_CORDON));
    }
    if ((programs & PROCESS_TIER) == 0 &&
        launch->llwrap_options.count + launch->scwrap_options.count > 0)
        return fail(error, "--keep-fd and --no-exec are for the process tier alone");
    if (launch->access != NULL && launch->subjects.count == 0)
        return fail(error, "--access goes with --explain");
    if ((programs & FOR_WASIWRAP) != 0 && launch->changes != NULL)
        return fail(error, "--changes has no effect in this tier; see cordon(1)");
    return 0;
}

bool names_policy(const struct policy *policy)
{
    vec_each (argument, &policy->arguments) {
        if (argument->key == KEY_INCLUDE)
            return true;
    }
    return false;
}

void add_policy(const struct launch *launch, unsigned program, bool has_default,
                struct strlist *argv)
{
    if (has_default && !names_policy(&launch->invocation.policy)) {
        strlist_add(argv, "-p");
        strlist_add(argv, "default");
    }
    invocation_forward(&launch->invocation, program, argv);
}

static void add_link(const struct launch *launch, const struct link *link, struct strlist *argv)
{
    const bool first = argv->count == 0;
    strlist_add(argv, link->name);
    if (link->subcommand != NULL)
        strlist_add(argv, link->subcommand);
    /* The others take the open file over from the first. */
    if (first && launch->invocation.events != NULL) {
        strlist_add(argv, "--events");
        strlist_add(argv, launch->invocation.events);
    }
    add_policy(launch, link->program, (link->program & (PROCESS_TIER | FOR_FCBOOT)) != 0, argv);
    if (link->program == FOR_EGRESSCTL && !policy_has_egress(&launch->invocation.policy))
        strlist_add(argv, "--upstream-proxy=none");
    if (launch->hold.hold != NULL) {
        hold_add_options(launch, link->name, argv);
    } else if (launch->changes != NULL && (link->program & (FOR_NSWRAP | FOR_FCBOOT)) != 0) {
        strlist_add(argv, "--changes");
        strlist_add(argv, launch->changes);
    }
    if (link->program == FOR_LLWRAP)
        strlist_add_all(argv, launch->llwrap_options.items);
    if (link->program == FOR_SCWRAP)
        strlist_add_all(argv, launch->scwrap_options.items);
}

int add_otelwrap(const struct launch *launch, struct strlist *argv, struct error *error)
{
    AUTO_FREE char *path = chain_find("otelwrap", error);
    if (path == NULL)
        return -1;
    strlist_add(argv, "otelwrap");
    if (launch->otel_file != NULL)
        strlist_adopt(argv, str_format("--file=%s", launch->otel_file));
    if (launch->invocation.events != NULL)
        strlist_adopt(argv, str_format("--events=%s", launch->invocation.events));
    return 0;
}

int assemble(struct launch *launch, struct strlist *argv, struct error *error)
{
    unsigned programs = programs_for(launch);
    if (check(launch, programs, error) < 0)
        return -1;
    if (insight_only_asks(launch))
        return insight_explain(launch, programs, argv, error);
    if ((launch->otel && add_otelwrap(launch, argv, error) < 0) ||
        ((launch->trace || launch->learn) && insight_trace(launch, programs, argv, error) < 0))
        return -1;
    if (insight_wants_gate(launch, programs))
        programs |= FOR_EGRESSCTL;
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        if ((programs & links[i].program) == 0 ||
            (launch->hold.hold == NULL && str_equal(links[i].name, "holdwrap")))
            continue;
        /* A missing one must not be looked for on PATH, which may lead into the workspace. */
        AUTO_FREE char *path = chain_find(links[i].name, error);
        if (path == NULL)
            return -1;
        add_link(launch, &links[i], argv);
    }
    strlist_add(argv, "--");
    strlist_add_all(argv, launch->command.items);
    return 0;
}

/* Whether a shell would run the toolchain's program for this name. */
static bool is_on_path(const char *name)
{
    AUTO_STRLIST struct strlist directories = {0};
    strlist_add_split(&directories, getenv("PATH"), ':');
    vec_each (directory, &directories) {
        AUTO_FREE char *path = path_join(*directory, name);
        if (access(path, X_OK) == 0) {
            AUTO_FREE char *ours = chain_next(path);
            return ours != NULL;
        }
    }
    return false;
}

int print_chain(const struct launch *launch, const struct strlist *argv)
{
    AUTO_FREE char *path = is_on_path(argv->items[0]) ? NULL : chain_next(argv->items[0]);
    AUTO_TEXT struct text line = {0};
    text_add_shell(&line, path ? path : argv->items[0]);
    for (size_t i = 1; i < argv->count; i++) {
        text_add(&line, " ");
        text_add_shell(&line, argv->items[i]);
    }
    puts(line.data);
    vec_each (argument, &launch->invocation.policy.arguments) {
        if (argument->key == KEY_SET)
            report("the value of %.*s is left out; export it before you paste this line",
                   (int)strcspn(argument->value, "="), argument->value);
    }
    return finish_output(0);
}
