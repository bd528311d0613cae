/* What only the host knows, or what differs each time a machine wakes: time, entropy, network. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Takes a setup request. It may be repeated. */
MUST_CHECK int setup_machine(const struct text *request, struct error *error);
