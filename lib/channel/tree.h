/*
 * A tree on its way into a guest. It only ever travels in that direction.
 *
 * An entry is its mode (4 bytes), the length of its name (2), its size (8), and its modification
 * time in seconds (8) and nanoseconds (4), little-endian; then the name, and the file's contents or
 * the link's target. A directory's entries follow it, and a header of zeroes ends them. The first
 * entry is the root, with no name.
 */
#pragma once

#include <stdbool.h>

#include "base/cursor.h"
#include "channel/walk.h"

enum {
    TREE_HEADER = 26,
    TREE_BUFFER = 128 * 1024
};

struct tree_header {
    mode_t mode;
    size_t name_length;
    uint64_t size;
    struct timespec modified;
};

void tree_put_header(uint8_t *bytes, struct tree_header header);
struct tree_header tree_take_header(struct cursor *bytes);

/* Whether an entry, with all below it, may go. */
typedef bool tree_filter(void *context, const struct walk_entry *entry);

/* Writes the directories, files and symbolic links at `root` to `fd`. */
MUST_CHECK int tree_pack(const char *root, tree_filter *admit, void *context, int fd,
                         struct error *error);

/* Told of each finished entry, by its path from the root down. */
typedef void tree_observer(void *context, const char *below, const struct stat *status);

/* Makes the tree that `fd` holds at `root`. The observer may be NULL. */
MUST_CHECK int tree_unpack(int fd, const char *root, tree_observer *observe, void *context,
                           struct error *error);
