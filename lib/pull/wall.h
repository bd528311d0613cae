/* What cordon-pull gives up before it talks to a registry, and the certificates that it keeps. */
#pragma once

#include "base/effort.h"
#include "pull/endpoint.h"

/*
 * Finds each endpoint's certificates, and leaves the process those, the network, the proxy's
 * variables and `directory`. Authorities that add to the system's are joined in a file there.
 */
MUST_CHECK int pull_confine(endpoint_list *endpoints, const char *directory,
                            struct best_effort *effort, struct error *error);
