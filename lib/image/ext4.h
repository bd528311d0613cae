/*
 * Writes the file system around the store's data. With flex_bg and no backup superblocks, only
 * the first blocks have a fixed use, so the layout is
 *
 *     superblock, group descriptors | files | directories | bitmaps, inode tables | free space
 */
#pragma once

#include "image/image.h"

/* The image takes no more sources after this. */
MUST_CHECK int ext4_write(struct image *image, struct error *error);
