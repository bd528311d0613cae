/* The subcommands of fcsnap. Each takes the arguments from its own name on, and gives a status. */
#pragma once

#include "policy/arguments.h"

typedef int subcommand(int argc, char **argv);
subcommand command_create;
subcommand command_info;
subcommand command_verify;
subcommand command_pool;

enum {
    PROCEED = -1
};

/*
 * Parses fcboot's options and the subcommand's, with one operand before or after them, which goes
 * to `operand`. Returns PROCEED or an exit status.
 */
int parse_with_operand(struct plan *plan, const struct usage *usage, int argc, char **argv,
                       void *context, const char **operand);
/* Refuses a command, and the flags that only one would use. `boots` admits those for --warm. */
MUST_CHECK int expect_no_command(const struct plan *plan, bool boots, struct error *error);
