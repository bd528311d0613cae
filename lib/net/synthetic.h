/*
 * The made-up addresses that stand for names inside the namespace. An address follows from the name
 * alone unless two collide, so one that a guest cached before a snapshot is still good after it.
 */
#pragma once

#include "net/decide.h"

/* The gate, and the command or guest. The rest of their /24 is unused. */
#define GATE_ADDRESS IP4(SYNTHETIC_BASE + 1)
#define INSIDE_ADDRESS IP4(SYNTHETIC_BASE + 2)
/* A name for GATE_ADDRESS, which is how a guest reaches a host-port. */
#define GATE_NAME "host.cordon.internal"
/* See guest/forwarder.h. */
enum {
    FORWARDER_PORT = 1
};

bool synthetic_holds(ip_address address);

/* Knows the names in the rules for good, and the last 4,096 others. */
struct synthetic *synthetic_create(const struct net_rules *rules);
void synthetic_free(struct synthetic *names);
ip_address synthetic_address(struct synthetic *names, const char *name);
/* NULL if the address stands for nothing. */
const char *synthetic_name(const struct synthetic *names, ip_address address);
