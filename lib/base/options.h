/* Command lines from a table, which also gives --help. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct option_spec {
    /* Passed to the handler. Not negative. */
    int id;
    /* NULL ends a table. */
    const char *name;
    /* NULL for a switch, a word such as "FILE" for a value, or "[=WORD]" for an optional one. */
    const char *value;
    /* NULL keeps it out of --help. */
    const char *help;
    /* The short form, or 0. */
    char letter;
};

typedef int option_handler(void *context, int id, const char *value, struct error *error);

struct usage {
    /* What follows the program's name, such as "[OPTION]... [--] COMMAND [ARG]...". */
    const char *synopsis;
    const char *summary;
    const struct option_spec *options;
    option_handler *handler;
    /* Options may follow operands. For programs that run no command. */
    bool permute;
};

/*
 * Returns the index of the first operand; 0 if it has answered --help or --version, so that
 * `return finish_output(0)` is all that is left; or -1. Names cannot be abbreviated, or a new
 * option would break scripts. A handler's error gets the option's name in front.
 */
MUST_CHECK int options_parse(const struct usage *usage, int argc, char **argv, void *context,
                             struct error *error);
