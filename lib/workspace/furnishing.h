/* What a view has beyond its grants: a home, the user's account, and the caches that are lent. */
#pragma once

#include "workspace/resolver.h"

/* With the grants resolved: fills in plan->mounts. */
MUST_CHECK int furnishing_resolve(struct plan *plan, const struct resolving *how,
                                  struct error *error);
