#include "plan/patterns.h"

#include <stdlib.h>

#include "base/glob.h"

void guard_rules_add(struct guard_rules *rules, enum guard_kind kind, const char *path)
{
    AUTO_TEXT struct text glob = {0};
    glob_add_literal(&glob, path);
    vec_push(&rules->patterns, (struct guard_pattern){.glob = glob_make_real(text_string(&glob)),
                                                      .kind = kind,
                                                      .role = ROLE_OWN});
}

void guard_rules_free(struct guard_rules *rules)
{
    vec_each (pattern, &rules->patterns)
        free(pattern->glob);
    free(rules->patterns.items);
    strlist_free(&rules->trees);
    *rules = (struct guard_rules){0};
}
