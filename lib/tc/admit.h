/*
 * The resolver of `attach`. It opens each address of an allowed name in the TC program's map, for
 * that name's ports and for a while, and only then answers. If it dies, what is open runs out.
 */
#pragma once

#include "net/nameserver.h"
#include "tc/filter.h"

struct admitter_config {
    int loop;
    const struct net_rules *rules;
    const struct tc_filter *filter;
    struct journal *journal;
    /* How long after an answer a new connection may start. */
    uint64_t window_ms;
};

/* Returns its name server, which has no sockets yet. */
struct nameserver *admitter_create(const struct admitter_config *config, struct error *error);
/* Carries over the admissions and open connections whose rule the new policy has too. */
void admissions_inherit(const struct tc_filter *previous, const struct tc_filter *filter,
                        const struct net_rules *rules);
