/* The subcommands. Each gets the command line from its own name on, and returns the exit status. */
#pragma once

#include "net/settings.h"
#include "policy/arguments.h"

typedef int subcommand(int argc, char **argv);
subcommand command_run, command_check, command_profile, command_attach, command_detach,
    command_status, command_watch, command_export;

/* What a subcommand that takes a policy starts from. */
struct network_policy {
    struct plan plan;
    struct net_settings settings;
};

void network_policy_free(struct network_policy *request);
#define AUTO_NETWORK_POLICY __attribute__((cleanup(network_policy_free)))

enum {
    PROCEED = -1,
    ANY_NUMBER = -1
};

/* Parses, loads the policy and opens the events. Returns PROCEED, or the status to exit with. */
int network_policy_parse(struct network_policy *request, const struct usage *usage, int operands,
                         int argc, char **argv, void *context);
/* The same for a subcommand without a policy. Sets `*operand` to the one operand, or NULL. */
int parse_plain(const struct usage *usage, bool optional, int argc, char **argv, void *context,
                const char **operand);
