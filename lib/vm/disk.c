#include "vm/disk.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <ext2fs/ext2fs.h>

enum {
    BLOCK = 4096
};

/* No journal and no spare superblocks; group checksums let the tables stay unwritten. */
static errcode_t format(const char *device, uint64_t size)
{
    struct ext2_super_block wanted = {
        .s_rev_level = EXT2_DYNAMIC_REV,
        .s_log_block_size = 2,
        .s_blocks_count = (uint32_t)(size / BLOCK),
        .s_inodes_count = (uint32_t)(size / DISK_BYTES_PER_INODE),
        .s_inode_size = 256,
        .s_log_groups_per_flex = 4,
        .s_feature_compat = EXT2_FEATURE_COMPAT_EXT_ATTR | EXT2_FEATURE_COMPAT_DIR_INDEX |
                            EXT4_FEATURE_COMPAT_SPARSE_SUPER2,
        .s_feature_incompat = EXT2_FEATURE_INCOMPAT_FILETYPE | EXT3_FEATURE_INCOMPAT_EXTENTS |
                              EXT4_FEATURE_INCOMPAT_FLEX_BG,
        .s_feature_ro_compat =
            EXT2_FEATURE_RO_COMPAT_SPARSE_SUPER | EXT2_FEATURE_RO_COMPAT_LARGE_FILE |
            EXT4_FEATURE_RO_COMPAT_HUGE_FILE | EXT4_FEATURE_RO_COMPAT_GDT_CSUM |
            EXT4_FEATURE_RO_COMPAT_DIR_NLINK | EXT4_FEATURE_RO_COMPAT_EXTRA_ISIZE,
    };
    ext2_filsys fs;
    errcode_t code = ext2fs_initialize(device, EXT2_FLAG_64BITS, &wanted, unixfd_io_manager, &fs);
    if (code != 0)
        return code;
    fs->super->s_def_hash_version = EXT2_HASH_HALF_MD4;
    code = ext2fs_allocate_tables(fs);
    if (code == 0)
        code = ext2fs_mkdir(fs, EXT2_ROOT_INO, EXT2_ROOT_INO, NULL);
    for (ext2_ino_t inode = 1; inode < EXT2_FIRST_INODE(fs->super); inode++) {
        if (inode != EXT2_ROOT_INO)
            ext2fs_inode_alloc_stats2(fs, inode, +1, 0);
    }
    if (code == 0)
        return ext2fs_close_free(&fs);
    ext2fs_free(fs);
    return code;
}

int disk_make(uint64_t size, struct error *error)
{
    /* The seal keeps even a VMM that has been taken over within the size. */
    AUTO_CLOSE int disk = memfd_create("disk", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (disk < 0 || ftruncate(disk, (off_t)(size / BLOCK * BLOCK)) < 0 ||
        fcntl(disk, F_ADD_SEALS, F_SEAL_GROW) < 0)
        return fail_errno(error, "cannot make the guest's disk");
    /* libext2fs closes the descriptor that it is given. */
    AUTO_FREE char *device = str_format("%d", fcntl(disk, F_DUPFD_CLOEXEC, 0));
    errcode_t code = format(device, size);
    if (code != 0) {
        initialize_ext2_error_table();
        return fail(error, "cannot format the guest's disk: %s", error_message(code));
    }
    return fd_take(&disk);
}
