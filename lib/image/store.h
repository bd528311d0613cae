/*
 * The data blocks of an image. Files go straight to their place in the output, one after another,
 * before anything is known about the file system that will be built around them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum {
    BLOCK_BYTES = 4096,
    /* Left free for the superblock and the group descriptors of the largest image. */
    STORE_FIRST_BLOCK = 65,
};

#define IMAGE_SIZE_MOST (UINT64_C(1) << 40)
/* What ext4 can hold. */
#define FILE_SIZE_MOST ((uint64_t)UINT32_MAX * BLOCK_BYTES)

/* A run of blocks: where it is in its file, and where in the image. */
struct extent {
    uint32_t logical;
    uint32_t physical;
    uint32_t count;
};

/* A file's extents, as a range of the store's. Holes and blocks of zeroes have none. */
struct contents {
    uint32_t first;
    uint32_t count;
};

struct store {
    int fd;
    VEC(struct extent) extents;
    /* The first unused block. */
    uint32_t end;
    /* Blocks received, stored or not, and the most that there may be. */
    uint64_t received;
    uint64_t limit;
    /* A write failed or the limit was met, so there is no use in going on. */
    bool broken;
    /* The file is read back and dropped, so it need never reach the disk. */
    bool is_temporary;

    /* The blocks from `written` to `end`, and then `filled` bytes of the file's block `logical`. */
    uint8_t *buffer;
    uint32_t written;
    uint32_t logical;
    size_t filled;
};

void store_init(struct store *store, int fd, uint64_t limit_bytes);
void store_free(struct store *store);

/* One file at a time, in rising offsets. */
void store_begin(struct store *store, struct contents *contents);
MUST_CHECK int store_write(struct store *store, struct contents *contents, uint64_t offset,
                           const void *bytes, size_t length, struct error *error);
MUST_CHECK int store_finish(struct store *store, struct contents *contents, struct error *error);
/* All three steps. */
MUST_CHECK int store_put(struct store *store, struct contents *contents, const void *bytes,
                         size_t length, struct error *error);

/* Reads the start of a file back into zeroed memory. */
MUST_CHECK int store_read(struct store *store, const struct contents *contents, void *bytes,
                          size_t length, struct error *error);
MUST_CHECK int store_flush(struct store *store, struct error *error);
/* Leaves only these files' blocks, moving the last ones into the gaps that the others leave. */
MUST_CHECK int store_compact(struct store *store, struct contents *const *files, size_t count,
                             struct error *error);
