/* Which programs a policy needs, and what each is told. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "launch.h"
#include "wasi/binary.h"

enum {
    PROCESS_TIER = FOR_NSWRAP | FOR_LLWRAP | FOR_SCWRAP
};

/* A bare name is for PATH to find, so a file of that name here is not looked at. */
static bool is_webassembly(const char *command)
{
    const char *ending = strrchr(command, '.');
    return (ending != NULL && str_equal(ending, ".wasm")) ||
           (strchr(command, '/') != NULL && binary_is_wasm(command));
}

bool asks_for_vm(const struct plan *plan)
{
    return plan_number(plan, KEY_VM, false) || plan_last(plan, KEY_ROOTFS) ||
           plan_last(plan, KEY_SNAPSHOT) || plan_last(plan, KEY_POOL);
}

/*
 * The process tier always has nswrap: without it "read-only" would not stop chmod, and "nothing
 * else" would not cover signals, terminals or, on most kernels, Unix sockets.
 */
static unsigned programs_for(const struct launch *launch)
{
    const struct plan *plan = &launch->plan;
    unsigned programs = PROCESS_TIER;
    if (asks_for_vm(plan))
        programs = FOR_FCBOOT;
    else if (plan_last(plan, KEY_IMAGE) == NULL && launch->command.count > 0 &&
             is_webassembly(launch->command.items[0]))
        programs = FOR_WASIWRAP;
    if (programs != FOR_WASIWRAP && plan_has_egress(plan))
        programs |= FOR_EGRESSCTL;
    vec_each (rule, &plan->rules) {
        unsigned takers = key_specs[rule->key].programs;
        if ((takers & programs) == 0)
            programs |= takers & FOR_CGWRAP;
    }
    return programs;
}

/* Refuses what no program of this chain would act on. */
static int check(const struct launch *launch, unsigned programs, struct error *error)
{
    const struct plan *plan = &launch->plan;
    plan_each_flag (argument, plan) {
        if ((key_specs[argument->key].programs & programs) == 0 && argument->key != KEY_VM)
            return fail(error, "--%s has no effect in this tier; see cordon(1)",
                        key_flag(argument->key, FOR_ALL));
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

/* The profiles whose paths are of use only beside another's. */
#define ADDITIONS "debug,browser,gpu,ssh-agent"
/* Likewise, since they lack the system's libraries. Each includes scratch. */
#define TOOLCHAINS "python,node,rust,go,c,java,toolchains"

static bool is_from(const struct rule *rule, const char *profiles)
{
    const char *name = rule_is_built_in(rule) ? str_after(rule->source->name, "profile ") : NULL;
    return name != NULL && str_list_has(profiles, ',', name);
}

/* A policy that grants no other path could start nothing, so it can only be an addition. */
bool gets_default(const struct plan *plan)
{
    bool names_policy = false;
    bool grants_path = false;
    bool has_toolchain = false;
    bool has_scratch = false;
    vec_each (rule, &plan->rules) {
        names_policy |= rule->key == KEY_INCLUDE;
        if (rule->source == NULL)
            grants_path |= rule->key == KEY_ROX || rule->key == KEY_RWX;
        else if (is_from(rule, TOOLCHAINS))
            has_toolchain = true;
        else if (is_from(rule, "scratch"))
            has_scratch = true;
        else if (!is_from(rule, ADDITIONS))
            grants_path |= access_of_key(rule->key) != 0;
    }
    grants_path |= has_scratch && !has_toolchain;
    return !names_policy || (!grants_path && (!asks_for_vm(plan) || plan_last(plan, KEY_IMAGE)));
}

void add_policy(const struct launch *launch, unsigned program, bool has_default,
                struct strlist *argv)
{
    if (has_default && gets_default(&launch->plan)) {
        strlist_add(argv, "-p");
        strlist_add(argv, "default");
    }
    plan_forward(&launch->plan, program, argv);
}

/* A missing one must not be looked for on PATH, which may lead into the workspace. */
static int add_name(const char *name, struct strlist *argv, struct error *error)
{
    AUTO_FREE char *path = program_find(name, error);
    strlist_add(argv, name);
    return path ? 0 : -1;
}

/* `keys` are the FOR_ bits of the flags that the link takes. */
static int add_link(const struct launch *launch, const char *name, unsigned keys,
                    struct strlist *argv, struct error *error)
{
    const bool is_first = argv->count == 0;
    if (add_name(name, argv, error) < 0)
        return -1;
    if (keys == FOR_EGRESSCTL)
        strlist_add(argv, "run");
    /* The others take the open file over from the first. */
    if (is_first && launch->plan.events != NULL) {
        strlist_add(argv, "--events");
        strlist_add(argv, launch->plan.events);
    }
    add_policy(launch, keys, (keys & (FOR_NSWRAP | FOR_FCBOOT)) != 0, argv);
    return 0;
}

static void add_changes(const struct launch *launch, struct strlist *argv)
{
    if (launch->changes != NULL)
        strlist_add_all(argv, (char *[]){"--changes", (char *)launch->changes, NULL});
}

/* nswrap resolves the policy and supervises the run. The two after it take its plan. */
static int add_process_chain(const struct launch *launch, unsigned programs, struct strlist *argv,
                             struct error *error)
{
    const bool holds = launch->hold.hold != NULL;
    if (holds) {
        if (add_link(launch, "holdwrap", FOR_PROCESS, argv, error) < 0)
            return -1;
        hold_add_options(launch, argv);
        add_changes(launch, argv);
    }
    if (add_link(launch, "nswrap", FOR_PROCESS, argv, error) < 0)
        return -1;
    if (!holds)
        add_changes(launch, argv);
    if (launch->shell != NULL)
        strlist_adopt(argv, str_format("--rox=%s", launch->shell));
    if (launch->quiet || !(holds || launch->trace || launch->learn))
        strlist_add(argv, launch->quiet ? "--quiet" : "--name-calls");
    if ((programs & FOR_EGRESSCTL) != 0) {
        strlist_add(argv, "--gate");
    } else if (insight_wants_gate(launch)) {
        strlist_add(argv, "--gate");
        strlist_add(argv, "--upstream-proxy=none");
    }
    if (add_name("llwrap", argv, error) < 0)
        return -1;
    strlist_add_all(argv, launch->llwrap_options.items);
    if (add_name("scwrap", argv, error) < 0)
        return -1;
    strlist_add_all(argv, launch->scwrap_options.items);
    return 0;
}

static int add_guest_chain(const struct launch *launch, unsigned programs, struct strlist *argv,
                           struct error *error)
{
    const bool holds = launch->hold.hold != NULL;
    if ((programs & FOR_CGWRAP) != 0) {
        if (add_link(launch, "cgwrap", FOR_CGWRAP, argv, error) < 0)
            return -1;
        if (holds)
            strlist_add(argv, "--no-timeout");
    }
    if ((programs & FOR_EGRESSCTL) && add_link(launch, "egressctl", FOR_EGRESSCTL, argv, error) < 0)
        return -1;
    if ((programs & FOR_WASIWRAP) != 0)
        return add_link(launch, "wasiwrap", FOR_WASIWRAP, argv, error);
    if (add_link(launch, "fcboot", FOR_FCBOOT, argv, error) < 0)
        return -1;
    if (holds)
        hold_add_options(launch, argv);
    add_changes(launch, argv);
    return 0;
}

int add_otelwrap(const struct launch *launch, struct strlist *argv, struct error *error)
{
    AUTO_FREE char *path = program_find("otelwrap", error);
    if (path == NULL)
        return -1;
    strlist_add(argv, "otelwrap");
    if (launch->otel_file != NULL)
        strlist_adopt(argv, str_format("--file=%s", launch->otel_file));
    if (launch->plan.events != NULL)
        strlist_adopt(argv, str_format("--events=%s", launch->plan.events));
    /* It takes no key, and so gets only --best-effort. */
    plan_forward(&launch->plan, 0, argv);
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
    if (plan_number(&launch->plan, KEY_ASK, false) &&
        add_link(launch, "askwrap", 0, argv, error) < 0)
        return -1;
    if ((programs & PROCESS_TIER ? add_process_chain : add_guest_chain)(launch, programs, argv,
                                                                        error) < 0)
        return -1;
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
            AUTO_FREE char *ours = link_find(path);
            return ours != NULL;
        }
    }
    return false;
}

int print_chain(const struct launch *launch, const struct strlist *argv)
{
    AUTO_FREE char *path = is_on_path(argv->items[0]) ? NULL : link_find(argv->items[0]);
    AUTO_TEXT struct text line = {0};
    text_add_shell(&line, path ? path : argv->items[0]);
    for (size_t i = 1; i < argv->count; i++) {
        text_add(&line, " ");
        text_add_shell(&line, argv->items[i]);
    }
    puts(line.data);
    plan_each_flag (argument, &launch->plan) {
        if (argument->key == KEY_SET)
            report("the value of %.*s is left out; export it before you paste this line",
                   (int)strcspn(argument->value, "="), argument->value);
        if (argument->key == KEY_INCLUDE && str_after(argument->value, "/dev/"))
            report("%s has been read; save that policy in a file before you paste this line",
                   argument->value);
    }
    return finish_output(0);
}
