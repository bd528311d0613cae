/*
 * A directory as ext4 stores it, all at once: a plain block if that is enough, or else a hash tree.
 * libext2fs adds one name at a time by searching the directory, and makes no index.
 */
#pragma once

#include <ext2fs/ext2fs.h>

#include "image/image.h"

enum {
    DIRECTORY_HASH = EXT2_HASH_HALF_MD4
};

/* Appends the blocks. Every node must have its number. */
MUST_CHECK int directory_encode(const struct node *directory, struct text *blocks,
                                struct error *error);
