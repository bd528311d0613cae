/*
 * Keeps clones of a snapshot ready, and gives each to one caller.
 *
 *     pool -+- keeper --- nswrap ... VMM       see clone.h
 *           +- keeper --- nswrap ... VMM  <==> fcboot --pool, see lease.h
 *
 * The pool itself never reads a byte from a guest.
 */
#pragma once

#include "plan/plan.h"

struct pool_settings {
    const char *snapshot;
    const char *socket;
    uint64_t size;
};

/* Serves until a signal ends it. An empty error has been reported. */
MUST_CHECK int pool_run(struct plan *plan, const struct pool_settings *settings,
                        struct error *error);
