/*
 * Flags, files, profiles and their includes become a plan's rules.
 *
 * Loading checks the syntax of every rule, and looks at no path but those of includes. Each file is
 * read once in a chain: its text goes along in the notes, so it may be a pipe, and later links need
 * not see it.
 */
#pragma once

#include "plan/plan.h"

enum {
    POLICY_MAX_BYTES = 1 << 20,
    POLICY_MAX_RULES = 10000,
    POLICY_MAX_DEPTH = 16,
    POLICY_MAX_FILES = 256,
};

/* Adds the flag for `key`; KEY_INCLUDE is -p. */
MUST_CHECK int policy_add_flag(struct plan *plan, enum key key, const char *value,
                               struct error *error);
/* Adds the text of a policy file, which messages call `name`. */
MUST_CHECK int policy_add_text(struct plan *plan, const char *name, const char *text, size_t length,
                               struct error *error);
