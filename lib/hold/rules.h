/* --grant and --revoke, which a holder passes on to the gate of its sandbox. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Makes the changes of an order in turn, up to the first that fails. `gate` may be -1. */
MUST_CHECK int rules_change(int gate, const struct text *order, struct error *error);
