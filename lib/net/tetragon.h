/* The address rules as a Tetragon TracingPolicy on tcp_connect. It does no I/O. */
#pragma once

#include "base/text.h"
#include "net/settings.h"

/* `binaries` limits the policy to those programs and their children; it may be empty. */
MUST_CHECK int tetragon_write(const struct net_settings *settings, const char *name,
                              const struct strlist *binaries, struct text *yaml,
                              struct error *error);
