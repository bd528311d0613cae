/*
 * `settings = TOOL`: copies of the user's own settings in scratch, without their secrets.
 *
 * A tool that cannot read its settings fails, or worse, quietly turns to a public registry. The
 * profiles point each tool at its copy.
 */
#pragma once

#include "policy/policy.h"

/*
 * Brings the copies up to date. Adds to `harmless`, unless that is NULL, the originals that have
 * no secret and that their tool reads wherever it is pointed.
 */
MUST_CHECK int settings_copy(struct policy *policy, struct strlist *harmless, struct error *error);
