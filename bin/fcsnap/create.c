/* `fcsnap create`. */
#include "base/events.h"
#include "base/program.h"
#include "commands.h"
#include "vm/capture.h"

enum {
    OPTION_FROM,
    OPTION_WARM,
    OPTION_CHANGES
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct capture *capture = context;
    const char **const places[] = {&capture->from, &capture->warm, &capture->changes};
    *places[id] = value;
    return *value || id == OPTION_WARM ? 0 : fail(error, "the path is empty");
}

static const struct usage usage = {
    "create OUT [OPTION]... [-- SETUP [ARG]...]",
    "Runs a set-up command in a microVM, and saves a machine that has the files it wrote.",
    (const struct option_spec[]){
        {OPTION_FROM, "from", "SNAP", "start with another snapshot's files and settings"},
        {OPTION_WARM, "warm", "LINE", "run a shell line in the machine that is saved"},
        {OPTION_CHANGES, "changes", "FILE", "save the workspace's changes as an OCI layer"},
        {0},
    },
    on_option,
};

int command_create(int argc, char **argv)
{
    AUTO_INVOCATION struct invocation invocation = {0};
    struct capture capture = {0};
    struct error error;
    const int status =
        parse_with_operand(&invocation, &usage, argc, argv, &capture, &capture.target);
    if (status != PROCEED)
        return status;
    const bool has_setup = invocation.operands[0] != NULL;
    if (!has_setup && capture.changes != NULL) {
        report("--changes has no effect without a set-up command");
        return EXIT_REFUSED;
    }
    if (!has_setup && expect_no_command(&invocation, true, &error) < 0)
        return refuse(&error);
    if ((has_setup ? invocation_begin(&invocation, &error)
                   : events_open(invocation.events, &error)) < 0)
        return refuse(&error);
    return capture_run(&invocation, &capture);
}
