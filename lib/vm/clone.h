/*
 * The process that looks after one clone of a pool. On its socket to the pool it says the sum of
 * its snapshot's manifest when the clone is ready, and is sent one caller's connection.
 *
 * Until then it ends with the pool. Afterwards it ends with the caller.
 */
#pragma once

#include <sys/types.h>

#include "plan/plan.h"

/* For a new child of `pool`, with no signal blocked. Returns its exit status, having said why. */
int clone_run(struct plan *plan, const char *snapshot, pid_t pool, int control);
