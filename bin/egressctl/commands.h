/* The subcommands. Each gets the command line from its own name on, and returns the exit status. */
#pragma once

#include "net/settings.h"
#include "policy/invocation.h"

typedef int subcommand(int argc, char **argv);
subcommand command_run, command_check, command_profile, command_attach, command_detach,
    command_status, command_watch, command_export;

/* What a subcommand that takes a policy starts from. */
struct request {
    struct invocation invocation;
    struct net_settings settings;
};

void request_free(struct request *request);
#define AUTO_REQUEST __attribute__((cleanup(request_free)))

enum {
    PROCEED = -1,
    ANY_NUMBER = -1
};

/* Parses, loads the policy and opens the events. Returns PROCEED, or the status to exit with. */
int request_parse(struct request *request, const struct usage *usage, int operands, int argc,
                  char **argv, void *context);
/* The same for a subcommand without a policy. Sets `*operand` to the one operand, or NULL. */
int parse_plain(const struct usage *usage, bool optional, int argc, char **argv, void *context,
                const char **operand);

/*
 * Gives up all that a process which reads the sandbox's bytes can do without: privileges, files
 * other than the resolver's, and most system calls. `more_calls` is a list of those it keeps.
 */
MUST_CHECK int confine_self(struct best_effort *effort, const char *more_calls,
                            struct error *error);
