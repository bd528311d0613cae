/* Finding the paths that a policy grants in each tier. */
#pragma once

#include "workspace/resolver.h"

/* Fills in plan->grants, and the places that they need. */
MUST_CHECK int granting_resolve(struct plan *plan, const struct resolving *how,
                                struct error *error);
/* Adds an absolute path that no rule names. The grants are to be sorted afterwards. */
MUST_CHECK int granting_add(struct plan *plan, const struct resolving *how, const char *path,
                            unsigned access, struct error *error);
