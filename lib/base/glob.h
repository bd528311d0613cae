/*
 * Globs over absolute paths: fnmatch(3) in each component, where "*" also matches a leading dot,
 * and "**" for any number of directories. Only "**" walks a tree.
 */
#pragma once

#include "base/listing.h"
#include "base/text.h"

enum glob_relation {
    GLOB_UNRELATED,
    /* Something below the path could match. */
    GLOB_ABOVE,
    /* The path is below a match. */
    GLOB_BELOW,
    GLOB_MATCH,
};

/* Adds a path to a glob so that it matches only itself. */
void glob_add_literal(struct text *glob, const char *path);

/* Pure. */
enum glob_relation glob_relate(const char *glob, const char *path);
/* Whether one of the glob's leading directories is this path. Pure. */
bool glob_spells_out(const char *glob, const char *path);
/* The glob with the real name of its leading directories, as far as they exist. */
char *glob_make_real(const char *glob) __attribute__((returns_nonnull));

/* The directory that a glob starts from, before its first wildcard or its last component. Pure. */
char *glob_directory(const char *glob) __attribute__((returns_nonnull));

/* Adds the paths that exist and match. A directory that cannot be read is an error. */
MUST_CHECK int glob_find(const char *glob, struct listings *listings, struct strlist *paths,
                         struct error *error);
