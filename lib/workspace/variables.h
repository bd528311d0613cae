/* The variables that a policy gives the command. */
#pragma once

#include "plan/plan.h"
#include "workspace/in_image.h"

/*
 * Adds NAME=VALUE for each `pass` and `set`, the last rule for a name winning. With `own_only` the
 * built-in profiles are left out, for a command that does not see this machine's files.
 */
MUST_CHECK int variables_resolve(struct plan *plan, bool own_only,
                                 const struct image_settings *image_settings, struct error *error);
