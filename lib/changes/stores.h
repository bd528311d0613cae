/* Where changes are kept, and the marks there of write-backs that are under way or were killed. */
#pragma once

#include "base/strlist.h"

enum {
    PLACE_COUNT = 3
};

/* Names within the layout that record.h describes. */
#define KEPT_PREFIX "kept-"
#define RECORD_ANNOUNCED "announced"
#define RECORD_JOURNAL "journal.1"

/* A mark is a link to the workspace. It lies beside its record, named with this prefix. */
#define MARK_PREFIX "applying-"

/* NULL if the user has no such place. The caller frees it. */
char *place_path(size_t place);
/* Anybody could have made a directory of that name in a shared place. `path` may be NULL. */
bool place_is_private(const char *path);
/* Adds the paths of the entries of all places whose names start so. */
void stores_list(const char *prefix, struct strlist *paths);
/*
 * Adds the kept records that no run holds, that have no journal, and that the user was not told of.
 */
void stores_list_unannounced(struct strlist *paths);
/*
 * Adds the places that exist. With `to_make`, it adds the parents of the shared ones that do not.
 */
void stores_writable(bool to_make, struct strlist *paths);
