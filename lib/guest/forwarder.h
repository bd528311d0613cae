/*
 * Lets a published port reach a server that listens only on the guest's loopback.
 *
 * When the guest's own address refuses it, the gateway connects to FORWARDER_PORT instead, and
 * sends the port that it wants in two bytes, high first. One byte comes back if a server is there.
 */
#pragma once

#include "base/watch.h"

/* Returns the listening socket, or -1 on a kernel without IP. */
int forwarder_listen(void);
/* For the agent's loop. Each connection gets processes of its own. */
struct part forwarder_part(int *listener);
