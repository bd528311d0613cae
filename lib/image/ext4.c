#include "image/ext4.h"

#include <et/com_err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/nettle.h"
#include "image/dirblocks.h"
#include "image/inode.h"

enum {
    /* Each of a group's two bitmaps is a block. */
    GROUP_BLOCKS = 8 * BLOCK_BYTES,
    GROUP_INODES = 8 * BLOCK_BYTES,
    INODES_PER_BLOCK = BLOCK_BYTES / INODE_BYTES,
    /* mke2fs's default, for an image that is larger than its contents. */
    BYTES_PER_INODE = 16384,
    /* libext2fs drops a last group that has no room for its own tables and 50 blocks. */
    GROUP_SLACK = 128,
};

struct build {
    struct image *image;
    /* The nodes that the root leads to, in order of their numbers. */
    VEC(struct node *) nodes;
    uint64_t extra_blocks;
    /* Of the names and metadata, for the UUID. */
    struct sha256_ctx identity;
    ext2_filsys fs;
};

static struct node *ensure_directory(struct image *image, const char *name, mode_t mode,
                                     struct error *error)
{
    struct node *node = directory_get(image->root, name);
    if (node != NULL && S_ISDIR(node->mode))
        return node;
    node = directory_add(image, image->root, name, error);
    if (node != NULL)
        node->mode = S_IFDIR | mode;
    return node;
}

static int add_own_files(struct image *image, struct error *error)
{
    if (ensure_directory(image, "lost+found", 0700, error) == NULL)
        return -1;
    if (image->settings.length == 0)
        return 0;
    struct node *directory = ensure_directory(image, ".cordon", 0755, error);
    if (directory == NULL)
        return -1;
    struct node *file = image_alloc(image, sizeof(*file));
    file->mode = S_IFREG | 0644;
    file->size = image->settings.length;
    directory_set(image, directory, "image", file);
    return store_put(&image->store, &file->contents, image->settings.data, file->size, error);
}

static int number_nodes(struct build *build, struct error *error)
{
    struct node *root = build->image->root;
    root->number = EXT2_ROOT_INO;
    root->links = 2;
    vec_push(&build->nodes, root);
    struct name_list names = {0};
    int result = 0;
    for (size_t i = 0; i < build->nodes.count; i++) {
        if (!S_ISDIR(build->nodes.items[i]->mode))
            continue;
        directory_names(build->nodes.items[i], &names);
        vec_each (name, &names) {
            struct node *node = (*name)->node;
            if (node->links++ == 0) {
                node->number = EXT2_GOOD_OLD_FIRST_INO + (uint32_t)build->nodes.count - 1;
                vec_push(&build->nodes, node);
            }
            if (S_ISDIR(node->mode)) {
                node->links++;
                node->parent->links++;
            } else if (node->links > EXT2_LINK_MAX) {
                result = fail(error, "%s has more hard links than ext4 allows", (*name)->text);
            }
        }
    }
    free(names.items);
    return result;
}

/* Leaves the store with the blocks of every file, link and directory, and no others. */
static int complete_store(struct build *build, struct error *error)
{
    struct store *store = &build->image->store;
    AUTO_FREE struct contents **files = mem_resize(NULL, build->nodes.count, sizeof(void *));
    for (size_t i = 0; i < build->nodes.count; i++)
        files[i] = &build->nodes.items[i]->contents;
    if (store_compact(store, files, build->nodes.count, error) < 0)
        return -1;

    AUTO_TEXT struct text blocks = {0};
    vec_each (item, &build->nodes) {
        struct node *node = *item;
        text_truncate(&blocks, 0);
        if (S_ISDIR(node->mode) && directory_encode(node, &blocks, error) < 0)
            return -1;
        if (inode_needs_target_block(node))
            text_add(&blocks, node->target);
        if (blocks.length > 0) {
            node->size = blocks.length;
            if (store_put(store, &node->contents, blocks.data, blocks.length, error) < 0)
                return -1;
            sha256_update(&build->identity, blocks.length, (const uint8_t *)blocks.data);
        }
        const uint64_t facts[] = {node->mode, node->uid, node->size,
                                  (uint64_t)node->modified.tv_sec};
        sha256_update(&build->identity, sizeof(facts), (const uint8_t *)facts);
        build->extra_blocks += inode_extra_blocks(node);
    }
    return store_flush(store, error);
}

static uint64_t divide_up(uint64_t dividend, uint64_t divisor)
{
    return (dividend + divisor - 1) / divisor;
}

/* The least size, in blocks, that holds the data and the tables for this many inodes. */
static uint64_t blocks_needed(const struct build *build, uint64_t inodes)
{
    const uint64_t data = build->image->store.end + build->extra_blocks;
    for (uint64_t groups = divide_up(inodes, GROUP_INODES);; groups++) {
        const uint64_t table = divide_up(divide_up(inodes, groups), INODES_PER_BLOCK);
        const uint64_t used = data + groups * (table + 2);
        const uint64_t least = (groups - 1) * GROUP_BLOCKS + table + GROUP_SLACK;
        if (used <= groups * GROUP_BLOCKS)
            return used > least ? used : least;
    }
}

static int choose_size(const struct build *build, uint64_t *blocks, uint64_t *inodes,
                       struct error *error)
{
    const struct image_options *options = build->image->options;
    const uint64_t files =
        build->nodes.count > options->inodes ? build->nodes.count : options->inodes;
    *inodes = files + EXT2_GOOD_OLD_FIRST_INO;
    const uint64_t needed = blocks_needed(build, *inodes);
    *blocks = options->size ? options->size / BLOCK_BYTES : needed;
    if (needed > *blocks || needed > IMAGE_SIZE_MOST / BLOCK_BYTES)
        return fail(error, "the image needs %" PRIu64 " KiB; see --size",
                    needed * BLOCK_BYTES / 1024);
    if (options->inodes == 0)
        *inodes += (*blocks - needed) * BLOCK_BYTES / BYTES_PER_INODE;
    return 0;
}

static errcode_t open_file_system(struct build *build, uint64_t blocks, uint64_t inodes)
{
    struct ext2_super_block wanted = {
        .s_rev_level = EXT2_DYNAMIC_REV,
        .s_log_block_size = 2,
        .s_blocks_count = (uint32_t)blocks,
        .s_inodes_count = (uint32_t)inodes,
        .s_inode_size = INODE_BYTES,
        .s_log_groups_per_flex = 4,
        .s_default_mount_opts = EXT2_DEFM_XATTR_USER | EXT2_DEFM_ACL,
        .s_feature_compat = EXT2_FEATURE_COMPAT_EXT_ATTR | EXT2_FEATURE_COMPAT_DIR_INDEX |
                            EXT4_FEATURE_COMPAT_SPARSE_SUPER2,
        .s_feature_incompat = EXT2_FEATURE_INCOMPAT_FILETYPE | EXT3_FEATURE_INCOMPAT_EXTENTS |
                              EXT4_FEATURE_INCOMPAT_FLEX_BG,
        .s_feature_ro_compat = EXT2_FEATURE_RO_COMPAT_SPARSE_SUPER |
                               EXT2_FEATURE_RO_COMPAT_LARGE_FILE |
                               EXT4_FEATURE_RO_COMPAT_HUGE_FILE | EXT4_FEATURE_RO_COMPAT_DIR_NLINK |
                               EXT4_FEATURE_RO_COMPAT_EXTRA_ISIZE,
    };
    /* This manager takes a descriptor's number for a name, and closes it. */
    AUTO_FREE char *name = str_format("%d", fcntl(build->image->store.fd, F_DUPFD_CLOEXEC, 3));
    errcode_t code =
        ext2fs_initialize(name, EXT2_FLAG_64BITS, &wanted, unixfd_io_manager, &build->fs);
    if (code != 0)
        return code;

    /* Nothing may depend on the clock, on chance or on the processor. 0 would mean the clock. */
    struct ext2_super_block *super = build->fs->super;
    build->fs->now = super->s_mkfs_time = super->s_lastcheck = 1;
    uint8_t identity[SHA256_DIGEST_SIZE];
    NETTLE_DIGEST(sha256_digest, &build->identity, identity);
    memcpy(super->s_uuid, identity, sizeof(super->s_uuid));
    super->s_def_hash_version = DIRECTORY_HASH;
    super->s_flags = EXT2_FLAGS_UNSIGNED_HASH;
    super->s_max_mnt_count = -1;
    return 0;
}

/* The tables are holes in the file, and so start out as zeroes. */
static errcode_t place_tables(const struct build *build)
{
    ext2_filsys fs = build->fs;
    blk64_t next = build->image->store.end;
    const blk64_t end = next + (blk64_t)fs->group_desc_count * (fs->inode_blocks_per_group + 2);
    if (1 + fs->desc_blocks > STORE_FIRST_BLOCK || end > ext2fs_blocks_count(fs->super))
        return EXT2_ET_BLOCK_ALLOC_FAIL;
    ext2fs_block_alloc_stats_range(fs, STORE_FIRST_BLOCK, (blk_t)(end - STORE_FIRST_BLOCK), +1);
    for (dgrp_t group = 0; group < fs->group_desc_count; group++) {
        ext2fs_block_bitmap_loc_set(fs, group, next++);
        ext2fs_inode_bitmap_loc_set(fs, group, next++);
        ext2fs_inode_table_loc_set(fs, group, next);
        next += fs->inode_blocks_per_group;
    }
    for (ext2_ino_t reserved = 1; reserved < EXT2_GOOD_OLD_FIRST_INO; reserved++) {
        if (reserved != EXT2_ROOT_INO)
            ext2fs_inode_alloc_stats2(fs, reserved, +1, 0);
    }
    return 0;
}

/* A name of the node's, for an error. */
static const char *name_of(const struct build *build, const struct node *node)
{
    const char *found = "/";
    struct name_list names = {0};
    vec_each (directory, &build->image->directories) {
        directory_names(*directory, &names);
        vec_each (name, &names)
            found = (*name)->node == node ? (*name)->text : found;
    }
    free(names.items);
    return found;
}

static int explain(errcode_t code, struct error *error)
{
    if (code == EXT2_ET_BLOCK_ALLOC_FAIL)
        return fail(error, "the image is too small for its contents; see --size and --inodes");
    return fail(error, "cannot write the image: %s", error_message(code));
}

static int write_metadata(struct build *build, struct error *error)
{
    const struct store *store = &build->image->store;
    uint64_t blocks, inodes;
    if (choose_size(build, &blocks, &inodes, error) < 0)
        return -1;
    if (ftruncate(store->fd, (off_t)(blocks * BLOCK_BYTES)) < 0)
        return fail_errno(error, "cannot write the image");
    errcode_t code = open_file_system(build, blocks, inodes);
    if (code != 0 || (code = place_tables(build)) != 0)
        return explain(code, error);
    vec_each (node, &build->nodes) {
        if ((code = inode_write(build->fs, store, *node)) != 0) {
            explain(code, error);
            return fail_prefix(error, "%s", name_of(build, *node));
        }
    }
    code = ext2fs_close_free(&build->fs);
    return code != 0 ? explain(code, error) : 0;
}

int ext4_write(struct image *image, struct error *error)
{
    initialize_ext2_error_table();
    struct build build = {.image = image};
    sha256_init(&build.identity);
    const bool written = add_own_files(image, error) == 0 && number_nodes(&build, error) == 0 &&
                         complete_store(&build, error) == 0 && write_metadata(&build, error) == 0;
    if (build.fs != NULL)
        ext2fs_free(build.fs);
    free(build.nodes.items);
    return written ? 0 : -1;
}
