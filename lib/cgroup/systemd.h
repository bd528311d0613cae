/* Getting a delegated cgroup from systemd: from the user's manager, or for root the system's. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define SCOPE_SUFFIX ".scope"

bool systemd_is_running(void);
/* Whether systemd leaves a cgroup to its occupants, as its mark or its owner shows. */
bool systemd_has_delegated(const char *path);
/*
 * Has this process moved to a new delegated scope, which systemd removes once it is empty. The
 * scope is named like a node, with SCOPE_SUFFIX.
 */
MUST_CHECK int systemd_enter_scope(struct error *error);
