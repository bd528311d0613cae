/* askwrap: lets the gate of a chain ask the user about a host, out of the command's reach. */
#include <fcntl.h>

#include "ask/asker.h"
#include "base/program.h"
#include "chain/exec.h"
#include "chain/link.h"
#include "policy/arguments.h"

static const struct usage usage = {
    "[OPTION]... [--] LINK [ARG]...",
    "Ask on the terminal about each host that a later gate with --ask does not list.",
};

int main(int argc, char **argv)
{
    static struct plan plan;
    struct error error;
    if (program_start("askwrap", &error) < 0)
        return refuse(&error);
    const int parsed = arguments_parse(&plan, 0, &usage, argc, argv, NULL, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed < 0 || link_begin(&plan, &error) < 0)
        return refuse(&error);
    /* With nobody to ask, a gate says no. */
    const int terminal = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
    const int status =
        terminal < 0 ? exec_command(plan.command) : asker_run(terminal, plan.command, &error);
    return status < 0 ? refuse(&error) : status;
}
