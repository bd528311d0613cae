/*
 * The process that `attach` stays as when there are name rules. It listens on an abstract socket
 * whose name is stored with the TC program, and leaves when a later egressctl connects to that.
 */
#pragma once

#include "base/effort.h"
#include "tc/filter.h"

/* Takes port 53 of the device's addresses, beside any resolver that it is about to replace. */
struct resolver *resolver_create(const struct tc_filter *filter, const struct net_rules *rules,
                                 const struct link_config *link, uint64_t window_ms,
                                 struct error *error);
const char *resolver_name(const struct resolver *resolver);
/* Confines this process, and serves until it is dismissed or the device goes away. */
MUST_CHECK int resolver_serve(struct resolver *resolver, int device, struct best_effort *effort,
                              struct error *error);

/* Ends the resolver of an attached filter, if it has one, and waits for that. */
void resolver_dismiss(const struct tc_filter *filter);
