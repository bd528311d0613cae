/* What every program has in common: its name, its exit codes, and its one-line messages. */
#pragma once

#include "base/error.h"

enum {
    /* Programs that run no command: "denied", or "found a problem". */
    EXIT_DENIED = 1,
    EXIT_TIME_LIMIT = 124,
    EXIT_REFUSED = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

/*
 * Call first. Holds the place of any closed standard descriptor until exec, so that no file of
 * ours becomes the command's stdin, stdout or stderr, and takes over from the link before.
 */
MUST_CHECK int program_start(const char *name, struct error *error);
const char *program_name(void);

/* The directory of the programs that were installed with this one. */
const char *program_directory(void);
/* The path of one of those, which may also be in libexec. The caller frees it. */
char *program_find(const char *name, struct error *error);
/* Sets an environment variable, or removes it if the value is NULL. */
void variable_set(const char *name, const char *value);

/* One line on stderr, "tool: text", with control characters escaped. */
void report(const char *format, ...) PRINTF_LIKE(1);
/* Reports the error and returns EXIT_REFUSED, for main. */
int refuse(const struct error *error);
/* Flushes stdout and returns `status`, or refuses if the output was lost. */
int finish_output(int status);
