/* What of a policy holds in an image. The built-in profiles describe the host's own programs. */
#pragma once

#include "plan/plan.h"

/* What an image's configuration says. */
struct image_settings {
    /* NAME=VALUE. */
    struct strlist variables;
    /* May be NULL. */
    const char *directory;
};

/* For a rule that grants a path. */
bool in_image_grants(const struct rule *rule);
/* For a built-in rule that passes or sets a variable, and the NAME=VALUE that comes of it. */
bool in_image_keeps(const struct plan *plan, const struct rule *rule, const char *entry);
/* Refuses the grants that could not be held to their rights below a root that may be written. */
MUST_CHECK int in_image_check(const struct plan *plan, struct error *error);

/* For these, `settings` may be NULL. */
/* Adds PATH, HOME and the image's own variables. */
void in_image_add_variables(const struct plan *plan, const struct image_settings *settings,
                            struct strlist *entries);
/* Settles where the command starts, and who it is. */
void in_image_furnish(struct plan *plan, const struct image_settings *settings);
/* The command's HOME, or NULL. */
const char *in_image_home(const struct plan *plan);
