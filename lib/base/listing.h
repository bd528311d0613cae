/* Directories as globs need them, each read once. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

struct listing {
    char *path;
    struct strlist names;
    /* Those of the names that may be directories. */
    struct strlist directories;
};

/* All zeroes is empty. */
struct listings {
    VEC(struct listing *) read;
};

void listings_free(struct listings *listings);
#define AUTO_LISTINGS __attribute__((cleanup(listings_free)))

/* What is out of reach is empty. */
const struct listing *listings_get(struct listings *listings, const char *path,
                                   struct error *error);

/*
 * After a failed look at `path`: whether the command could find nothing there either. It could
 * chmod what its user owns. Keeps errno.
 */
bool listing_out_of_reach(const char *path);

/* Adds the paths of a directory's links, and of its directories. */
MUST_CHECK int listing_links(const char *path, struct strlist *links, struct strlist *directories,
                             struct error *error);
