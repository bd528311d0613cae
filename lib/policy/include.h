/* Finding and reading what an `include` or a -p names. */
#pragma once

#include "base/text.h"
#include "plan/rule.h"

/* All zeroes before include_find. */
struct included {
    /* Its name is NULL if the include is optional, and there is no such thing. */
    struct source source;
    /* Empty for a built-in profile. */
    struct text text;
};

void included_free(struct included *included);
#define AUTO_INCLUDED __attribute__((cleanup(included_free)))

/* Gives the same answer as a link before did, if one had this include. */
MUST_CHECK int include_find(const struct rule *rule, struct included *found, struct error *error);
