/*
 * Taking a clone from a pool. Each line is one packet:
 *
 *     pool                                   caller
 *     LEASE_GREETING SNAPSHOT-PATH     ->
 *                                      <-    the sum of that snapshot's manifest
 *     LEASE_GRANTED, channel, console  ->    or LEASE_EMPTY
 *
 * The caller then talks to the guest directly. The VM ends when the caller hangs up.
 */
#pragma once

#include "snap/snapshot.h"

#define LEASE_GREETING "cordon pool 1 "
#define LEASE_GRANTED "granted"
#define LEASE_EMPTY "empty"

/* Each is -1 without a clone. */
struct lease {
    int line;
    int channel;
    int console;
};

#define LEASE_NONE ((struct lease){-1, -1, -1})

/* Connects, and returns the path of the pool's snapshot, which the caller frees. */
char *lease_open(struct lease *lease, const char *path, struct error *error);
/* Asks for a clone. Without one, for whatever reason, the lease is closed. */
void lease_take(struct lease *lease, const struct snapshot *snapshot);
void lease_close(struct lease *lease);
