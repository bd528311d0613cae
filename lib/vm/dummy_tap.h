/*
 * A TAP that leads nowhere. A snapshot has a network device in case a clone runs under egressctl,
 * and Firecracker cannot make or restore one without a TAP.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Whether this user may make TAPs at all. */
bool dummy_tap_is_possible(void);
/*
 * Moves this process into a new user and network namespace with only that TAP. `line` is for
 * cable_offer; with -1 the TAP stays down.
 */
MUST_CHECK int dummy_tap_enter(int line, struct error *error);
