/* The syntax of each kind of value. Does no I/O. */
#pragma once

#include "plan/rule.h"

/* Checks rule->value, brings it into its plain form, and fills in what follows from it. */
MUST_CHECK int value_check(struct rule *rule, struct error *error);
/* Removes a pair of quotes around the whole value, in place. */
void value_unquote(char *value);
