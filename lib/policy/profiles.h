/* The profiles in profiles/, compiled in. All zeroes ends each table. */
#pragma once

#include "policy/keys.h"

struct profile_rule {
    enum key key;
    unsigned line;
    const char *value;
};

struct profile {
    const char *name;
    const struct profile_rule *rules;
};

extern const struct profile built_in_profiles[];
