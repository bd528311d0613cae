/*
 * Starts a joined command of the process tier without copying the agent's address space, which
 * costs as much as all else that the agent does for it.
 *
 * It only ever does what action.h would, and says nothing when it cannot: the long way then meets
 * the same obstacle, and explains it.
 */
#pragma once

#include <sys/types.h>

#include "base/text.h"

/* For a request to run without a terminal. `streams[2]` may be -1. Returns the pid, or -1. */
pid_t shortcut_spawn(const struct text *request, const int streams[3]);
