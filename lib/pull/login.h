/* The user's login for a registry, from where `podman login` and `docker login` keep it. */
#pragma once

#include "pull/endpoint.h"

/* It may run a credential helper, so call it before confinement. Finding none is no error. */
MUST_CHECK int registry_login_find(struct endpoint *endpoint, struct error *error);
