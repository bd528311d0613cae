/* The part of containers-registries.conf(5) that says where an image is. Pure. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/strlist.h"

struct registry_mirror {
    char *location;
    bool no_tags;
    bool no_digests;
};

struct registry_rule {
    /* Either may be NULL. */
    char *prefix;
    char *location;
    bool blocked;
    bool mirrors_digests_only;
    VEC(struct registry_mirror) mirrors;
};

/* All zeroes is empty. */
struct registries {
    struct strlist search;
    /* Each as SHORT=FULL. */
    struct strlist aliases;
    VEC(struct registry_rule) rules;
};

/* Reads one file, which overrides those before it. Unknown keys are passed over. */
MUST_CHECK int registries_parse(struct cursor file, struct registries *registries,
                                struct error *error);
void registries_free(struct registries *registries);
#define AUTO_REGISTRIES __attribute__((cleanup(registries_free)))

/* The full name of a short one, or NULL. */
const char *registries_alias(const struct registries *registries, const char *name);
/* The rule for HOST/REPOSITORY with the longest prefix, and what follows that; or NULL. */
const struct registry_rule *registries_match(const struct registries *registries, const char *name,
                                             const char **rest);
