/* One node as an ext4 inode. */
#pragma once

#include <ext2fs/ext2fs.h>

#include "image/image.h"

enum {
    INODE_BYTES = 256
};

/* Whether a symbolic link's target is too long for the inode, and needs a block. */
bool inode_needs_target_block(const struct node *node);
/* The most blocks that inode_write allocates for the extent tree and the attributes. */
uint64_t inode_extra_blocks(const struct node *node);
MUST_CHECK errcode_t inode_write(ext2_filsys fs, const struct store *store,
                                 const struct node *node);
