/* The profiles that describe a user's own package registries, which egressctl writes. */
#pragma once

#include "base/error.h"

#define REGISTRY_PROFILES "npm,pypi,crates,go-proxy,maven,apt"

/* Has egressctl save the profile in the user's configuration directory. */
MUST_CHECK int registry_profile_make(const char *name, struct error *error);
