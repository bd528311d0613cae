/* The TC program and the probe around a VMM, which only the front has the privilege for. */
#pragma once

#include "gateway/gate.h"

struct watchers;

/* Gives the gate its filter. NULL if this user may not load eBPF. `keeper` is that one's pid. */
struct watchers *watchers_offer(struct gate *gate, const pid_t *keeper);
/* These take NULL too. */
struct part watchers_part(struct watchers *watchers);
void watchers_finish(struct watchers *watchers);
