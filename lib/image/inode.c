#include "image/inode.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

enum {
    EXTENTS_IN_INODE = 4,
    /* A block holds 340; this leaves room for the levels above and for blocks that are split. */
    EXTENTS_PER_BLOCK = 128,
};

union inode {
    struct ext2_inode small;
    struct ext2_inode_large large;
    uint8_t bytes[INODE_BYTES];
};

bool inode_needs_target_block(const struct node *node)
{
    return S_ISLNK(node->mode) && node->size >= EXT2_N_BLOCKS * sizeof(__u32);
}

uint64_t inode_extra_blocks(const struct node *node)
{
    const uint32_t extents = node->contents.count;
    return (node->attributes != NULL) +
           (extents > EXTENTS_IN_INODE ? 3 + extents / EXTENTS_PER_BLOCK : 0);
}

/* ext4 has 34 bits of seconds, from 1901 to 2446. */
static void set_times(struct ext2_inode_large *inode, struct timespec time)
{
    const int64_t latest = INT32_MAX + (INT64_C(3) << 32);
    const int64_t seconds = time.tv_sec < INT32_MIN ? INT32_MIN
                            : time.tv_sec > latest  ? latest
                                                    : time.tv_sec;
    const uint32_t epoch = (uint32_t)((seconds - (int32_t)seconds) >> 32);
    inode->i_atime = inode->i_ctime = inode->i_mtime = inode->i_crtime = (uint32_t)seconds;
    inode->i_atime_extra = inode->i_ctime_extra = inode->i_mtime_extra = inode->i_crtime_extra =
        (uint32_t)time.tv_nsec << 2 | epoch;
}

static void set_device(struct ext2_inode *inode, dev_t device)
{
    const unsigned high = major(device), low = minor(device);
    if (high < 256 && low < 256)
        inode->i_block[0] = high << 8 | low;
    else
        inode->i_block[1] = (low & 0xff) | high << 8 | (low & ~0xffU) << 12;
}

static errcode_t add_extents(ext2_filsys fs, const struct store *store, const struct node *node,
                             struct ext2_inode *inode)
{
    ext2_extent_handle_t handle;
    errcode_t code = ext2fs_extent_open2(fs, node->number, inode, &handle);
    if (code != 0)
        return code;
    for (uint32_t i = 0; code == 0 && i < node->contents.count; i++) {
        const struct extent *run = &store->extents.items[node->contents.first + i];
        struct ext2fs_extent extent = {
            .e_pblk = run->physical, .e_lblk = run->logical, .e_len = run->count};
        code = ext2fs_extent_insert(handle, i > 0 ? EXT2_EXTENT_INSERT_AFTER : 0, &extent);
        if (code == 0)
            code = ext2fs_iblk_add_blocks(fs, inode, run->count);
    }
    ext2fs_extent_free(handle);
    return code;
}

static errcode_t add_attributes(ext2_filsys fs, const struct node *node)
{
    struct ext2_xattr_handle *handle;
    errcode_t code = ext2fs_xattrs_open(fs, node->number, &handle);
    if (code != 0)
        return code;
    for (const struct attribute *at = node->attributes; code == 0 && at != NULL; at = at->next) {
        /* libext2fs would cut the length of a longer name to a byte. */
        code = strlen(at->name) > UINT8_MAX
                   ? EXT2_ET_EA_BAD_NAME_LEN
                   : ext2fs_xattr_set(handle, at->name, at->value, at->length);
    }
    ext2fs_xattrs_close(&handle);
    return code;
}

errcode_t inode_write(ext2_filsys fs, const struct store *store, const struct node *node)
{
    union inode inode = {.bytes = {0}};
    struct ext2_inode *small = &inode.small;
    small->i_mode = (uint16_t)node->mode;
    small->i_uid = (uint16_t)node->uid;
    small->i_gid = (uint16_t)node->gid;
    ext2fs_set_i_uid_high(*small, (uint16_t)(node->uid >> 16));
    ext2fs_set_i_gid_high(*small, (uint16_t)(node->gid >> 16));
    /* A directory with too many subdirectories says 1. */
    small->i_links_count = node->links > EXT2_LINK_MAX ? 1 : (uint16_t)node->links;
    small->i_size = (uint32_t)node->size;
    small->i_size_high = (uint32_t)(node->size >> 32);
    inode.large.i_extra_isize = sizeof(inode.large) - EXT2_GOOD_OLD_INODE_SIZE;
    set_times(&inode.large, node->modified);
    if (S_ISDIR(node->mode) && node->size > BLOCK_BYTES)
        small->i_flags |= EXT2_INDEX_FL;

    errcode_t code = 0;
    if (S_ISREG(node->mode) || S_ISDIR(node->mode) || inode_needs_target_block(node))
        code = add_extents(fs, store, node, small);
    else if (S_ISLNK(node->mode))
        memcpy(small->i_block, node->target, node->size);
    else if (S_ISCHR(node->mode) || S_ISBLK(node->mode))
        set_device(small, node->device);
    if (code == 0)
        code = ext2fs_write_inode_full(fs, node->number, small, sizeof(inode));
    ext2fs_inode_alloc_stats2(fs, node->number, +1, S_ISDIR(node->mode));
    return code == 0 && node->attributes != NULL ? add_attributes(fs, node) : code;
}
