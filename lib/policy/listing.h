/* Directories as globs need them: read once a run, and a very large one only when it has changed.
 */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

struct listing {
    char *path;
    struct strlist names;
    /* Those of the names that may be directories. */
    struct strlist directories;
    /* `names` has only the directories and those that start with a dot. */
    bool brief;
};

/* All zeroes is empty. */
struct listings {
    VEC(struct listing *) read;
    /* Use the user's cache directory. Never inside a sandbox, where that may be the command's. */
    bool on_disk;
};

void listings_free(struct listings *listings);
#define AUTO_LISTINGS __attribute__((cleanup(listings_free)))

/* With `brief`, the caller can do with a brief one. What is out of reach is empty. */
const struct listing *listings_get(struct listings *listings, const char *path, bool brief,
                                   struct error *error);

/*
 * After a failed look at `path`: whether the command could find nothing there either. It could
 * chmod what its user owns. Keeps errno.
 */
bool listing_out_of_reach(const char *path);
