#include "image/dirblocks.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    /* Where the index starts: after ".", ".." and a header in the root, or an empty entry. */
    ROOT_INFO = 24,
    ROOT_INDEX = 32,
    BRANCH_INDEX = 8,
    ROOT_SLOTS = (BLOCK_BYTES - ROOT_INDEX) / sizeof(struct ext2_dx_entry),
    BRANCH_SLOTS = (BLOCK_BYTES - BRANCH_INDEX) / sizeof(struct ext2_dx_entry),
};

struct hashed {
    ext2_dirhash_t hash;
    const struct name *name;
};

struct writer {
    struct text *blocks;
    /* The last block's last entry, and the end of that. */
    size_t last;
    size_t used;
};

static uint8_t file_type(mode_t mode)
{
    static const uint8_t types[16] = {
        [S_IFREG >> 12] = EXT2_FT_REG_FILE, [S_IFDIR >> 12] = EXT2_FT_DIR,
        [S_IFCHR >> 12] = EXT2_FT_CHRDEV,   [S_IFBLK >> 12] = EXT2_FT_BLKDEV,
        [S_IFIFO >> 12] = EXT2_FT_FIFO,     [S_IFSOCK >> 12] = EXT2_FT_SOCK,
        [S_IFLNK >> 12] = EXT2_FT_SYMLINK,
    };
    return types[(mode & S_IFMT) >> 12];
}

static size_t entry_size(const char *name)
{
    return (8 + strlen(name) + 3) & ~(size_t)3;
}

static void set_span(char *entry, size_t span)
{
    memcpy(entry + 4, &(uint16_t){htole16((uint16_t)span)}, 2);
}

/* Starts a block with one unused entry that covers it, and gives its number. */
static uint32_t add_block(struct writer *writer)
{
    static const char zeroes[BLOCK_BYTES];
    writer->last = writer->used = writer->blocks->length;
    text_add_n(writer->blocks, zeroes, sizeof(zeroes));
    set_span(writer->blocks->data + writer->last, BLOCK_BYTES);
    return (uint32_t)(writer->last / BLOCK_BYTES);
}

static void add_entry(struct writer *writer, const char *name, const struct node *node)
{
    char *entry = writer->blocks->data + writer->used;
    set_span(writer->blocks->data + writer->last, writer->used - writer->last);
    memcpy(entry, &(uint32_t){htole32(node->number)}, 4);
    set_span(entry, writer->blocks->length - writer->used);
    entry[6] = (char)strlen(name);
    entry[7] = (char)file_type(node->mode);
    memcpy(entry + 8, name, (uint8_t)entry[6]);
    writer->last = writer->used;
    writer->used += entry_size(name);
}

/* The first slot's hash is implied, and its place holds the counts. */
static void put_index(char *at, size_t limit, const struct ext2_dx_entry *slots, size_t count)
{
    const struct ext2_dx_countlimit counts = {htole16((uint16_t)limit), htole16((uint16_t)count)};
    memcpy(at, slots, count * sizeof(*slots));
    memcpy(at, &counts, sizeof(counts));
}

static int add_index(struct writer *writer, struct ext2_dx_entry *slots, size_t count,
                     struct error *error)
{
    const struct ext2_dx_root_info info = {
        .hash_version = DIRECTORY_HASH,
        .info_length = sizeof(info),
        .indirect_levels = count > ROOT_SLOTS,
    };
    if (count > (size_t)ROOT_SLOTS * BRANCH_SLOTS)
        return fail(error, "a directory has more entries than ext4 can hold");
    if (info.indirect_levels > 0) {
        size_t branches = 0;
        for (size_t first = 0; first < count; first += BRANCH_SLOTS) {
            const uint32_t block = add_block(writer);
            put_index(writer->blocks->data + writer->last + BRANCH_INDEX, BRANCH_SLOTS,
                      slots + first, count - first < BRANCH_SLOTS ? count - first : BRANCH_SLOTS);
            slots[branches++] = (struct ext2_dx_entry){slots[first].hash, htole32(block)};
        }
        count = branches;
    }
    memcpy(writer->blocks->data + ROOT_INFO, &info, sizeof(info));
    put_index(writer->blocks->data + ROOT_INDEX, ROOT_SLOTS, slots, count);
    return 0;
}

static int by_hash(const void *a, const void *b)
{
    const struct hashed *left = a, *right = b;
    if (left->hash != right->hash)
        return left->hash < right->hash ? -1 : 1;
    return strcmp(left->name->text, right->name->text);
}

static int add_hash_tree(struct writer *writer, const struct name_list *names, struct error *error)
{
    AUTO_FREE struct hashed *sorted = mem_resize(NULL, names->count, sizeof(*sorted));
    for (size_t i = 0; i < names->count; i++) {
        const char *text = names->items[i]->text;
        sorted[i].name = names->items[i];
        ext2fs_dirhash(EXT2_HASH_HALF_MD4_UNSIGNED, text, (int)strlen(text), NULL, &sorted[i].hash,
                       NULL);
    }
    qsort(sorted, names->count, sizeof(*sorted), by_hash);

    AUTO_FREE struct ext2_dx_entry *slots = mem_resize(NULL, names->count, sizeof(*slots));
    size_t leaves = 0;
    for (size_t i = 0; i < names->count; i++) {
        const struct name *name = sorted[i].name;
        if (i == 0 || writer->used + entry_size(name->text) > writer->blocks->length) {
            /* The low bit says that the block before ends with the same hash. */
            const uint32_t hash = sorted[i].hash | (i > 0 && sorted[i - 1].hash == sorted[i].hash);
            slots[leaves++] = (struct ext2_dx_entry){htole32(hash), htole32(add_block(writer))};
        }
        add_entry(writer, name->text, name->node);
    }
    return add_index(writer, slots, leaves, error);
}

int directory_encode(const struct node *directory, struct text *blocks, struct error *error)
{
    struct writer writer = {.blocks = blocks};
    add_block(&writer);
    add_entry(&writer, ".", directory);
    add_entry(&writer, "..", directory->parent);

    struct name_list names = {0};
    directory_names(directory, &names);
    size_t size = writer.used;
    vec_each (name, &names)
        size += entry_size((*name)->text);
    int result = 0;
    if (size > BLOCK_BYTES) {
        result = add_hash_tree(&writer, &names, error);
    } else {
        vec_each (name, &names)
            add_entry(&writer, (*name)->text, (*name)->node);
    }
    free(names.items);
    return result;
}
