/* The profiles in profiles/, compiled in. All zeroes ends each table. */
#pragma once

#include "plan/keys.h"

struct profile_rule {
    enum key key;
    unsigned line;
    const char *value;
};

struct profile {
    const char *name;
    const struct profile_rule *rules;
    /* The comment in its first line. */
    const char *summary;
};

extern const struct profile built_in_profiles[];
