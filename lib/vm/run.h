/* One command in a VM of its own, from the policy to the exit status. */
#pragma once

#include "policy/invocation.h"

/* `changes` is the file for the workspace's changes, or NULL. Reports its own failures. */
MUST_CHECK int vm_run(struct invocation *invocation, const char *changes);
