/* What a policy's guards mean for one change. Pure. */
#pragma once

#include "changes/verdict.h"
#include "policy/guard.h"

/* `path` is absolute. The types are what it is to be and what it is now, 0 for nothing. */
enum shelter shelter_of(const struct guards *guards, const char *path, mode_t type,
                        mode_t host_type);
