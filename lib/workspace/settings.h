/*
 * `settings = TOOL`: copies of the user's own settings in scratch, without their secrets.
 *
 * A tool that cannot read its settings fails, or worse, quietly turns to a public registry. The
 * profiles point each tool at its copy.
 */
#pragma once

#include "base/text.h"
#include "plan/plan.h"
#include "settings/tokens.h"

/* The copies of git's settings in scratch. The last is there only for a home that is kept. */
#define SETTINGS_GIT_SYSTEM "config/git/system"
#define SETTINGS_GIT_GLOBAL "config/git/global"
#define SETTINGS_GIT_BOTH "config/git/both"

/*
 * Brings the copies up to date. Adds to `harmless`, unless that is NULL, the originals that have
 * no secret and that their tool reads wherever it is pointed.
 */
MUST_CHECK int settings_copy(struct plan *plan, struct strlist *harmless, struct error *error);
/* Lists the tokens that the copies of pip, uv and npm lack. It copies nothing. */
void settings_find_tokens(struct plan *plan, token_list *tokens);
/* Adds the texts of the user's files for a tool, and the certificates that they name. Either may be
 * NULL. */
void settings_read(enum settings tool, struct strlist *texts, struct text *bundles);
