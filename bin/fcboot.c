/* fcboot: runs a command in a microVM of its own. */
#include "base/program.h"
#include "hold/join.h"
#include "policy/arguments.h"
#include "vm/run.h"
#include "workspace/resolver.h"

struct options {
    const char *changes;
    struct hold_options hold;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct options *options = context;
    if (is_hold_option(id))
        return hold_option(&options->hold, id, value, error);
    options->changes = value;
    return *value ? 0 : fail(error, "the path is empty");
}

static const struct usage usage = {
    .synopsis =
        "--rootfs IMAGE | --snapshot SNAP | --pool SOCKET [OPTION]... [--] COMMAND [ARG]...",
    .summary = "Run a command under a kernel of its own, in a microVM that ends with it.",
    .options =
        (const struct option_spec[]){
            {0, "changes", "FILE", "save the workspace's changes as an OCI layer"},
            HOLD_OPTIONS,
            {0},
        },
    .handler = on_option,
};

int main(int argc, char **argv)
{
    struct error error;
    if (program_start("fcboot", &error) < 0)
        return refuse(&error);

    AUTO_PLAN struct plan plan = {0};
    struct options options = {0};
    int parsed = arguments_parse(&plan, FOR_FCBOOT, &usage, argc, argv, &options, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed < 0 || hold_options_check(&options.hold, plan.command[0], &error) < 0)
        return refuse(&error);
    if (options.hold.join != NULL)
        return resolve_order(&plan, &error) < 0
                   ? refuse(&error)
                   : join_run(&options.hold, &plan, plan.command, options.changes);
    if ((options.hold.hold ? events_open(plan.events, &error) : link_begin(&plan, &error)) < 0)
        return refuse(&error);
    const struct resolving how = {.tier = TIER_VM,
                                  .wants_changes = vm_wants_changes(&plan, options.changes)};
    if (resolve_plan(&plan, &how, &error) < 0)
        return link_refuse(&error);
    return vm_run(&plan, options.changes, &options.hold);
}
