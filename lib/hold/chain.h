/*
 * The process tier under a holder: the rest of the chain, which ends in cordon-agent.
 *
 * It has a session of its own, and none of the holder's standard streams, or a command could read
 * the holder's terminal. Its stdin is the channel, and the holder passes its stderr on.
 */
#pragma once

#include "hold/holder.h"

struct held_chain {
    struct child child;
    struct client client;
    int errors;
    /* To nswrap's warden. */
    int warden;
    /* A pidfd, once its first frame has come. */
    int agent;
};

/* Call held_chain_end even after a failure. */
MUST_CHECK int held_chain_start(struct held_chain *chain, char *const *argv, struct error *error);
struct held_tier held_chain_tier(struct held_chain *chain);
/* Ends every process of the sandbox, and returns the chain's exit status. */
int held_chain_end(struct held_chain *chain);
