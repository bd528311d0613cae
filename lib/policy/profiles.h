/* The profiles in profiles/, compiled in. */
#pragma once

struct profile {
    /* NULL ends the table. */
    const char *name;
    const char *text;
};

extern const struct profile built_in_profiles[];
