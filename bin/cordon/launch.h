/* What the parts of cordon share. */
#pragma once

#include "policy/invocation.h"

struct launch {
    struct invocation invocation;
    const char *changes;
    bool otel;
    /* Where the span goes instead of to the collector. */
    const char *otel_file;
    /* Options for one program, as they were given. */
    struct strlist llwrap_options;
    struct strlist scwrap_options;
    struct strlist command;
};

/* assemble.c: the shortest chain that enforces the policy, then the command. */
MUST_CHECK int assemble(const struct launch *launch, struct strlist *argv, struct error *error);
/* Prints a chain as a shell line. */
int print_chain(const struct launch *launch, const struct strlist *argv);

/* shell.c: fills in a launch for cordon-sh. Gives 0 if that sandbox is already around it, else 1.
 */
MUST_CHECK int shell_launch(struct launch *launch, char **arguments, struct error *error);
/* The shell for -c and cordon-sh. */
const char *shell_path(void);

/* doctor.c: prints the table, and gives the exit status. */
int doctor(void);
