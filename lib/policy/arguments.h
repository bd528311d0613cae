/*
 * The command line of a program that takes a policy: its own options, the flags of its keys, -p,
 * --events and --best-effort.
 *
 *     int status = arguments_parse(&plan, FOR_LLWRAP, &usage, argc, argv, &options, &error);
 *     if (status == 0)
 *         return finish_output(0);
 *     if (status < 0 || link_begin(&plan, &error) < 0)
 *         return refuse(&error);
 */
#pragma once

#include "base/options.h"
#include "chain/link.h"
#include "policy/load.h"

/* Takes the keys of `programs`. Returns 1, or 0 after --help or --version, or -1. */
MUST_CHECK int arguments_parse(struct plan *plan, unsigned programs, const struct usage *usage,
                               int argc, char **argv, void *context, struct error *error);
