/* `fcsnap create`. */
#include "base/events.h"
#include "base/program.h"
#include "commands.h"
#include "hold/join.h"
#include "snap/publish.h"
#include "vm/capture.h"
#include "vm/run.h"
#include "workspace/resolver.h"

enum {
    OPTION_FROM,
    OPTION_WARM,
    OPTION_CHANGES,
    OPTION_FROM_HOLD
};

struct options {
    struct capture capture;
    const char *holder;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct options *options = context;
    struct capture *capture = &options->capture;
    const char **const places[] = {&capture->from, &capture->warm, &capture->changes,
                                   &options->holder};
    *places[id] = value;
    return *value || id == OPTION_WARM ? 0 : fail(error, "the path is empty");
}

static const struct usage usage = {
    .synopsis = "create OUT [OPTION]... [-- SETUP [ARG]...]",
    .summary =
        "Runs a set-up command in a microVM, and saves a machine that has the files it wrote.",
    .options =
        (const struct option_spec[]){
            {OPTION_FROM, "from", "SNAP", "start with another snapshot's files and settings"},
            {OPTION_WARM, "warm", "LINE", "run a shell line in the machine that is saved"},
            {OPTION_CHANGES, "changes", "FILE", "save the workspace's changes as an OCI layer"},
            {OPTION_FROM_HOLD, "from-hold", "SOCKET",
             "save a held VM, with its workspace and memory"},
            {0},
        },
    .handler = on_option,
};

static int save_held(struct plan *plan, const struct options *options)
{
    const struct capture *capture = &options->capture;
    struct error error;
    if (plan->command[0] || plan->rules.count > 0 || plan->events || plan->effort.everything ||
        plan->effort.features.count > 0 || capture->from || capture->warm || capture->changes) {
        report("--from-hold saves the VM as it is, and takes no other option and no command");
        return EXIT_REFUSED;
    }
    AUTO_FREE char *target = snap_target(capture->target, &error);
    if (target == NULL)
        return refuse(&error);
    return join_run(&(struct hold_options){.join = options->holder, .save = target}, plan, NULL,
                    NULL);
}

int command_create(int argc, char **argv)
{
    AUTO_PLAN struct plan plan = {0};
    struct options options = {0};
    struct capture *capture = &options.capture;
    struct error error;
    const int status = parse_with_operand(&plan, &usage, argc, argv, &options, &capture->target);
    if (status != PROCEED)
        return status;
    if (options.holder != NULL)
        return save_held(&plan, &options);
    const bool has_setup = plan.command[0] != NULL;
    if (!has_setup && capture->changes != NULL) {
        report("--changes has no effect without a set-up command");
        return EXIT_REFUSED;
    }
    if (!has_setup && expect_no_command(&plan, true, &error) < 0)
        return refuse(&error);
    if ((has_setup ? link_begin(&plan, &error) : events_open(plan.events, &error)) < 0)
        return refuse(&error);
    const struct resolving how = {.tier = TIER_VM,
                                  .wants_changes = vm_wants_changes(&plan, capture->changes)};
    if (resolve_plan(&plan, &how, &error) < 0)
        return link_refuse(&error);
    return capture_run(&plan, capture);
}
