/* A walk through a tree, parents first, that follows no link below its root. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

struct walk_entry {
    /* For the *at(2) calls. */
    int directory;
    const char *name;
    /* Absolute, and from the root down, which for the root is "". */
    const char *path;
    const char *below;
    struct stat status;
    size_t depth;
};

enum {
    WALK_SKIP = 1,
    /* Each level of a walk takes a descriptor. No change below this depth is applied. */
    DEEPEST_PATH = 256,
};

struct walker {
    /* Returns 0, WALK_SKIP to stay out of a directory, or -1. */
    int (*visit)(void *context, const struct walk_entry *entry, struct error *error);
    /* After the entries of a directory that was not skipped. May be NULL. */
    int (*leave)(void *context, struct error *error);
    void *context;
    /* Whether to leave an entry out without even looking at it. May be NULL. */
    bool (*excludes)(void *context, const char *below);
    /* For a result that is the same each time: names come sorted, and nothing is passed over. */
    bool is_exact;
};

/* An entry that vanishes is passed over, and a directory that may not be read counts as empty. */
MUST_CHECK int walk_tree(const char *root, const struct walker *walker, struct error *error);
/*
 * The same for the part of it at `below`, whose parent is open as `directory`. If `below` is empty,
 * a relative `root` starts from `directory`.
 */
MUST_CHECK int walk_part(const char *root, const char *below, int directory,
                         const struct walker *walker, struct error *error);
/* The target of a symbolic link, which the caller frees, or NULL. */
char *walk_read_link(const struct walk_entry *entry, struct error *error);
