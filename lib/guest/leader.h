/*
 * The leader of a joined command's session, where that has a terminal.
 *
 * Were the command the leader itself, the kernel would discard Ctrl-Z, and at its end hang up on
 * the servers that it started. So it runs as the foreground job of this process, which passes
 * queued signals on to it, and stops and ends as it does.
 */
#pragma once

#include "base/error.h"

/* Returns only in the command's process, or on failure. */
MUST_CHECK int leader_start(int terminal, struct error *error);
