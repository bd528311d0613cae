/* fcboot: runs a command in a microVM of its own. */
#include "base/program.h"
#include "vm/run.h"

static int on_option(void *context, int id, const char *value, struct error *error)
{
    (void)id;
    *(const char **)context = value;
    return *value ? 0 : fail(error, "the path is empty");
}

static const struct usage usage = {
    .synopsis =
        "--rootfs IMAGE | --snapshot SNAP | --pool SOCKET [OPTION]... [--] COMMAND [ARG]...",
    .summary = "Run a command under a kernel of its own, in a microVM that ends with it.",
    .options =
        (const struct option_spec[]){
            {0, "changes", "FILE", "save the workspace's changes as an OCI layer"},
            {0},
        },
    .handler = on_option,
};

int main(int argc, char **argv)
{
    struct error error;
    if (program_start("fcboot", &error) < 0)
        return refuse(&error);

    AUTO_INVOCATION struct invocation invocation = {0};
    const char *changes = NULL;
    int parsed = invocation_parse(&invocation, FOR_FCBOOT, &usage, argc, argv, &changes, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed < 0 || invocation_begin(&invocation, &error) < 0)
        return refuse(&error);
    return vm_run(&invocation, changes);
}
