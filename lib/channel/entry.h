/* Reads the entries of tree.h one by one, and makes their files. These set errno only. */
#pragma once

#include <limits.h>

#include "channel/tree.h"

/* Set `fd`, and leave the rest zero. */
struct entry_reader {
    int fd;
    /* The entry in hand. Its mode is without the bits of tree.h. */
    struct tree_header header;
    char name[PATH_MAX];
    /* For a symbolic link its target, for another name of a file the first, and otherwise empty. */
    char target[PATH_MAX];

    bool is_sparse;
    bool has_contents;
    uint64_t unread;
    struct cursor bytes;
    uint8_t buffer[TREE_BUFFER];
};

/* Passes over what is left of the entry before. The end of the input is ENODATA. */
MUST_CHECK int entry_next(struct entry_reader *reader);
/* Makes an entry that is no directory. The path of a first name starts at `root`. */
MUST_CHECK int entry_make(struct entry_reader *reader, int root, int parent, const char *name);
/* Before that: a hash of a small file's contents, or of a symbolic link's target. Otherwise 0. */
uint64_t entry_hash(struct entry_reader *reader);
bool entry_is_hard_link(const struct entry_reader *reader);
