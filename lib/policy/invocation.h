/*
 * The command line of a program that takes a policy: its own options, the flags of its keys, -p,
 * --events and --best-effort.
 *
 *     int status = invocation_parse(&invocation, FOR_LLWRAP, &usage, argc, argv, &options, &error);
 *     if (status == 0)
 *         return finish_output(0);
 *     if (status < 0 || invocation_begin(&invocation, &error) < 0)
 *         return refuse(&error);
 */
#pragma once

#include "base/effort.h"
#include "base/options.h"
#include "policy/policy.h"

/* All zeroes before parsing. */
struct invocation {
    struct policy policy;
    struct best_effort effort;
    const char *events;
    /* What follows the options, up to a NULL. */
    char **operands;
};

/* `program` is one FOR_ bit. Returns 1, or 0 after --help or --version, or -1. */
MUST_CHECK int invocation_parse(struct invocation *invocation, unsigned program,
                                const struct usage *usage, int argc, char **argv, void *context,
                                struct error *error);
/* For a program that runs a command: checks that there is one, and opens the events. */
MUST_CHECK int invocation_begin(const struct invocation *invocation, struct error *error);
/* policy_forward, and --best-effort as it was given. */
void invocation_forward(const struct invocation *invocation, unsigned program,
                        struct strlist *argv);

void invocation_free(struct invocation *invocation);
#define AUTO_INVOCATION __attribute__((cleanup(invocation_free)))
