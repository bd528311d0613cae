/*
 * Files on their way into a copy. They only ever travel in that direction.
 *
 * An entry is its mode (4 bytes), the length of its name (2), its size (8), and its modification
 * time in seconds (8) and nanoseconds (4), little-endian; then the name, and the file's contents or
 * the link's target.
 *
 * In a tree, the first entry is the root, with no name. A directory's entries follow it, and a
 * header of zeroes ends them. In a list of edits, a name is the whole path from the root down, and
 * a mode of 0 deletes. Deletions come first, children before parents; then the rest, parents
 * first; then a header of zeroes.
 */
#pragma once

#include <stdbool.h>

#include "base/cursor.h"
#include "base/text.h"
#include "base/walk.h"

enum {
    TREE_HEADER = 26,
    TREE_BUFFER = 128 * 1024
};

/* Bits of the mode. */
enum {
    /*
     * The contents are stretches of an offset (8 bytes), a length (8) and data, up to an empty one.
     */
    TREE_SPARSE = 1 << 16,
    /* The contents are the path of an earlier entry, of which this is another name. */
    TREE_LINK = 1 << 17,
};

struct tree_header {
    mode_t mode;
    size_t name_length;
    uint64_t size;
    struct timespec modified;
};

/* Whether an entry, with all below it, may go. */
typedef bool tree_filter(void *context, const struct walk_entry *entry);

/* Gives 1 with what goes in place of the regular file `fd`; 0, having read nothing; or -1. */
typedef int tree_substitute(void *context, const char *path, int fd, struct text *shown,
                            struct error *error);

struct tree_source {
    const char *root;
    /* These may be NULL. */
    tree_filter *admit;
    tree_substitute *show;
    void *context;
    /* The agent knows neither those bits nor FIFOs, as in a snapshot of the first release. */
    bool is_plain;
};

struct diff;

/* pack.c */
MUST_CHECK int tree_pack(const struct tree_source *source, int fd, struct error *error);
/* The same for the edits that a comparison has found. `fd` must be a file. */
MUST_CHECK int tree_pack_edits(const struct tree_source *source, const struct diff *diff, int fd,
                               struct error *error);

/* unpack.c: makes the tree that `fd` holds at `root`, and adds a ledger's records to `records`. */
MUST_CHECK int tree_unpack(int fd, const char *root, struct text *records, struct error *error);
