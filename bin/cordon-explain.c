/* cordon-explain: the program behind cordon --explain and cordon --summary. */
#include <stdio.h>

#include "base/events.h"
#include "base/program.h"
#include "ns/namespaces.h"
#include "policy/arguments.h"
#include "trace/explain.h"
#include "trace/syscalls.h"
#include "workspace/resolver.h"

enum {
    OPTION_SUMMARY,
    OPTION_ACCESS,
    OPTION_TIER,
    OPTION_NO_EXEC,
    OPTION_JSON
};

static const struct option_spec option_specs[] = {
    {OPTION_SUMMARY, "summary", NULL, "describe the whole policy first"},
    {OPTION_ACCESS, "access", "ACTION", "read, write, execute, remove or connect: judge only that"},
    {OPTION_TIER, "tier", "TIER", "process, vm or wasi"},
    {OPTION_NO_EXEC, "no-exec", NULL, "suppose that the command can run no other program"},
    {OPTION_JSON, "json", NULL, "print events in place of text"},
    {0},
};

struct options {
    struct plan plan;
    struct explainer explainer;
    bool summary;
    bool no_exec;
    bool json;
};

static int choose_action(struct explainer *explainer, const char *value, struct error *error)
{
    if (!str_list_has("read,write,execute,remove,connect", ',', value))
        return fail(error, "'%s' is not one of read, write, execute, remove, connect", value);
    for (explainer->action = 0; !str_equal(value, action_names[explainer->action]);)
        explainer->action++;
    return 0;
}

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct options *options = context;
    options->summary |= id == OPTION_SUMMARY;
    options->json |= id == OPTION_JSON;
    options->no_exec |= id == OPTION_NO_EXEC;
    if (id == OPTION_ACCESS)
        return choose_action(&options->explainer, value, error);
    if (id == OPTION_TIER && !str_list_has("process,vm,wasi", ',', value))
        return fail(error, "'%s' is not one of process, vm, wasi", value);
    if (id == OPTION_TIER)
        options->explainer.tier = *value == 'p'   ? TIER_PROCESS
                                  : *value == 'v' ? TIER_VM
                                                  : TIER_WASI;
    return 0;
}

static const struct usage usage = {
    .synopsis = "[OPTION]... [--] [PATH|HOST:PORT|SYSCALL]...",
    .summary = "Say what a policy allows, and why, without running anything.",
    .options = option_specs,
    .handler = on_option,
};

static int prepare(struct options *options, struct error *error)
{
    struct plan *plan = &options->plan;
    struct explainer *explainer = &options->explainer;
    explainer->plan = plan;
    if (plan->command[0] == NULL && !options->summary)
        return fail(error, "nothing to explain; see --help");
    if (options->json && plan->events != NULL)
        return fail(error, "--json prints the events, so it does not go with --events");
    const bool is_process = explainer->tier == TIER_PROCESS;
    const bool has_view = is_process && namespaces_are_expected(&plan->effort);
    const struct resolving how = {.tier = explainer->tier, .makes_view = has_view, .is_dry = true};
    if (events_open(plan->events, error) < 0 || resolve_plan(plan, &how, error) < 0)
        return -1;
    if (!is_process)
        return 0;
    if (sandbox_load(&explainer->sandbox, plan, error) < 0)
        return -1;
    return syscalls_filter(explainer->plan, has_view, options->no_exec, &explainer->filter, error);
}

int main(int argc, char **argv)
{
    static struct options options = {.explainer.action = ACTION_COUNT};
    const struct explainer *explainer = &options.explainer;
    struct error error;
    if (program_start("cordon-explain", &error) < 0)
        return refuse(&error);
    int parsed = arguments_parse(&options.plan, FOR_ALL, &usage, argc, argv, &options, &error);
    if (parsed == 0)
        return finish_output(0);
    AUTO_TEXT struct text out = {0};
    if (parsed < 0 || prepare(&options, &error) < 0)
        return refuse(&error);
    /* Only now, or a file that is standard output would count as protected. */
    if (options.json && events_open("/dev/stdout", &error) < 0)
        return refuse(&error);
    if (options.summary && options.json)
        summary_record(explainer->plan);
    else if (options.summary)
        summary_write(explainer->plan, &explainer->sandbox, options.no_exec, &out);
    int status = 0;
    for (char **subject = options.plan.command; *subject != NULL; subject++) {
        const int allowed = explain(explainer, *subject, &out, &error);
        if (allowed < 0)
            return refuse(&error);
        status = allowed ? status : EXIT_DENIED;
    }
    fputs(options.json ? "" : text_string(&out), stdout);
    return finish_output(status);
}
