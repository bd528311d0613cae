/*
 * Taking a clone from a pool. Each line is one packet:
 *
 *     pool                                   caller
 *     LEASE_HELLO SNAPSHOT-PATH        ->
 *                                      <-    the sum of that snapshot's manifest
 *     LEASE_GRANTED, descriptors       ->    or LEASE_EMPTY
 *                                      <-    LEASE_PLUG and a TAP, if it has a network
 *
 * The descriptors are those of struct lease. The caller then talks to the guest directly. The VM
 * ends when the caller hangs up.
 */
#pragma once

#include <sys/types.h>

#include "snap/snapshot.h"

#define LEASE_HELLO "cordon pool 1 "
#define LEASE_GRANTED "granted"
/* In its place, for a clone that can take a network. */
#define LEASE_GRANTED_CABLE "granted with a cable"
#define LEASE_PLUG "plug"
#define LEASE_EMPTY "empty"

/* Each is -1 without a clone. */
struct lease {
    int line;
    int channel;
    int console;
    /* From cgroup_open_members; -1 also if the clone has no cgroup. */
    int members;
    bool has_cable;
};

#define LEASE_NONE ((struct lease){.line = -1, .channel = -1, .console = -1, .members = -1})

/* Connects, and returns the path of the pool's snapshot, which the caller frees. */
char *lease_open(struct lease *lease, const char *path, struct error *error);
/* Asks for a clone. Without one, for whatever reason, the lease is closed. */
void lease_take(struct lease *lease, const struct snapshot *snapshot);
/* Connects the clone to this TAP of the caller's namespace. Returns whether it could. */
bool lease_plug(const struct lease *lease, const char *device);
void lease_close(struct lease *lease);

/*
 * One packet of text, which is also how a pool talks to its clones. Never waits; sets errno only.
 */
int lease_send(int socket, const char *text, const int *fds, size_t count);
/*
 * Returns the length of the text, which gets a NUL; 0 if the peer has gone; or -1. Those of the
 * `count` descriptors that did not come are -1.
 */
MUST_CHECK ssize_t lease_receive(int socket, char *text, size_t size, int *fds, size_t count);
