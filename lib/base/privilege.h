/* What a process gives up before it runs a command. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Sets no_new_privs, so that no exec grants a user id or a capability. */
MUST_CHECK int privilege_forbid_gain(struct error *error);
/* Empties every capability set, and forbids gain. The user id stays. */
MUST_CHECK int privilege_drop(struct error *error);
/* The same, but keeps those that it has of `kept`, a mask of the first 32 capabilities. */
MUST_CHECK int privilege_keep_only(uint32_t kept, struct error *error);
/* Closes every descriptor from 3 up, apart from the `count` in `keep`, of which any may be -1. */
MUST_CHECK int descriptors_close(const int *keep, size_t count, struct error *error);
/* Raises the limit on open files as far as it may go, and gives it. */
uint64_t descriptors_raise_limit(void);
/* Makes every descriptor from 3 up close at exec, apart from the `count` in `keep`. */
MUST_CHECK int descriptors_seal(const int *keep, size_t count, struct error *error);
