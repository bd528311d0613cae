/*
 * The names of sections and keys, in any case and with "_" for "-". Errors suggest the right one.
 */
#pragma once

#include "base/error.h"
#include "plan/keys.h"

MUST_CHECK int key_find_section(const char *given, const char **section, struct error *error);
MUST_CHECK int key_find(const char *section, const char *given, enum key *key, struct error *error);
