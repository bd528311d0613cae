/* The text of a policy file, however it was saved, as a series of keys and values. Does no I/O. */
#pragma once

#include "plan/rule.h"

/* Gets a rule with its key, value, comment and line, and owns its strings from then on. */
typedef int rule_handler(void *context, struct rule *rule, struct error *error);

/* Stops at the first error, and leaves the line where that was in `line`. */
MUST_CHECK int syntax_parse(const char *text, size_t length, rule_handler *handler, void *context,
                            unsigned *line, struct error *error);
