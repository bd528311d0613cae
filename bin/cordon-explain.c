/* cordon-explain: the program behind cordon --explain and cordon --summary. */
#include <stdio.h>

#include "base/program.h"
#include "ns/namespaces.h"
#include "policy/invocation.h"
#include "trace/explain.h"
#include "trace/syscalls.h"

enum {
    OPTION_SUMMARY,
    OPTION_ACCESS,
    OPTION_TIER,
    OPTION_NO_EXEC
};

static const struct option_spec option_specs[] = {
    {OPTION_SUMMARY, "summary", NULL, "describe the whole policy first"},
    {OPTION_ACCESS, "access", "ACTION", "read, write, execute, remove or connect: judge only that"},
    {OPTION_TIER, "tier", "TIER", "process, vm or wasi"},
    {OPTION_NO_EXEC, "no-exec", NULL, "suppose that the command can run no other program"},
    {0},
};

struct options {
    struct invocation invocation;
    struct explainer explainer;
    bool summary;
    bool no_exec;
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
    "[OPTION]... [--] [PATH|HOST:PORT|SYSCALL]...",
    "Say what a policy allows, and why, without running anything.",
    option_specs,
    on_option,
};

static int prepare(struct options *options, struct error *error)
{
    struct invocation *invocation = &options->invocation;
    struct explainer *explainer = &options->explainer;
    explainer->policy = &invocation->policy;
    if (invocation->operands[0] == NULL && !options->summary)
        return fail(error, "nothing to explain; see --help");
    if (events_open(invocation->events, error) < 0)
        return -1;
    if (explainer->tier != TIER_PROCESS)
        return 0;
    const bool has_view =
        !best_effort_allows(&invocation->effort, "namespaces") || namespaces_probe(error) == 0;
    if (sandbox_load(&explainer->sandbox, explainer->policy, has_view, error) < 0)
        return -1;
    return syscalls_filter(explainer->policy, has_view, options->no_exec, &explainer->filter,
                           error);
}

int main(int argc, char **argv)
{
    static struct options options = {.explainer.action = ACTION_COUNT};
    const struct explainer *explainer = &options.explainer;
    struct error error;
    if (program_start("cordon-explain", &error) < 0)
        return refuse(&error);
    int parsed =
        invocation_parse(&options.invocation, FOR_CORDON, &usage, argc, argv, &options, &error);
    if (parsed == 0)
        return finish_output(0);
    AUTO_TEXT struct text out = {0};
    if (parsed < 0 || prepare(&options, &error) < 0 ||
        (options.summary && summary_write(explainer->policy, explainer->tier, &explainer->sandbox,
                                          options.no_exec, &out, &error) < 0))
        return refuse(&error);
    int status = 0;
    for (char **subject = options.invocation.operands; *subject != NULL; subject++) {
        const int allowed = explain(explainer, *subject, &out, &error);
        if (allowed < 0)
            return refuse(&error);
        status = allowed ? status : EXIT_DENIED;
    }
    fputs(text_string(&out), stdout);
    return finish_output(status);
}
