/* The filter that a policy asks for, in the chain that it stands in. Pure. */
#pragma once

#include "confine/filter.h"
#include "plan/plan.h"

struct surroundings {
    /* llwrap is in the chain, with this Landlock ABI, and has perhaps run already. */
    bool with_llwrap;
    bool after_llwrap;
    int abi;
    /* Under nswrap. */
    bool in_view;
    /* As has_own_network. */
    bool own_network;
    /* scwrap was given --network. */
    bool network;
    /* What llwrap has announced. */
    bool binds_tcp;
    bool uses_udp;
    bool uses_unix;
};

/* Takes in the policy's [syscalls]. */
MUST_CHECK int filter_read_policy(struct filter_options *options, const struct plan *plan,
                                  struct error *error);
/* Opens the sockets that are safe here, and closes the ways round this kernel's Landlock. */
void filter_fit(struct filter_options *options, const struct surroundings *around);
