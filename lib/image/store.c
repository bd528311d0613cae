#include "image/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

enum {
    BUFFER_BLOCKS = 128,
    /* The most that one extent of ext4 holds. */
    EXTENT_BLOCKS = 32768,
};

void store_init(struct store *store, int fd, uint64_t limit_bytes)
{
    *store = (struct store){
        .fd = fd,
        .end = STORE_FIRST_BLOCK,
        .written = STORE_FIRST_BLOCK,
        .limit = limit_bytes / BLOCK_BYTES,
        .buffer = mem_alloc(BUFFER_BLOCKS * BLOCK_BYTES),
    };
}

void store_free(struct store *store)
{
    free(store->buffer);
    free(store->extents.items);
}

static off_t position(uint32_t block)
{
    return (off_t)block * BLOCK_BYTES;
}

static int write_buffer(struct store *store, uint32_t block, uint32_t count, struct error *error)
{
    if (lseek(store->fd, position(block), SEEK_SET) < 0 ||
        write_all(store->fd, store->buffer, (size_t)position(count)) < 0) {
        store->broken = true;
        return fail_errno(error, "cannot write the image");
    }
    return 0;
}

static int read_at(const struct store *store, uint32_t block, void *bytes, size_t length,
                   struct error *error)
{
    errno = EIO;
    if (pread(store->fd, bytes, length, position(block)) != (ssize_t)length)
        return fail_errno(error, "cannot read the image back");
    return 0;
}

int store_flush(struct store *store, struct error *error)
{
    const uint32_t count = store->end - store->written;
    if (write_buffer(store, store->written, count, error) < 0)
        return -1;
    /* The disk works while the rest is unpacked, and leaves the final fsync little to do. */
    if (!store->is_temporary)
        sync_file_range(store->fd, position(store->written), position(count),
                        SYNC_FILE_RANGE_WRITE);
    store->written = store->end;
    return 0;
}

void store_begin(struct store *store, struct contents *contents)
{
    *contents = (struct contents){.first = (uint32_t)store->extents.count};
    store->filled = 0;
}

static uint8_t *open_block(const struct store *store)
{
    return store->buffer + position(store->end - store->written);
}

static void add_block(struct store *store, struct contents *contents)
{
    if (contents->count > 0) {
        struct extent *last = &store->extents.items[store->extents.count - 1];
        if (last->logical + last->count == store->logical && last->count < EXTENT_BLOCKS) {
            last->count++;
            return;
        }
    }
    vec_push(&store->extents,
             (struct extent){.logical = store->logical, .physical = store->end, .count = 1});
    contents->count++;
}

int store_finish(struct store *store, struct contents *contents, struct error *error)
{
    if (store->filled == 0)
        return 0;
    uint8_t *block = open_block(store);
    memset(block + store->filled, 0, BLOCK_BYTES - store->filled);
    store->filled = 0;
    if (++store->received > store->limit) {
        store->broken = true;
        return fail(error, "the sources expand to more than %" PRIu64 " bytes; see --size",
                    store->limit * BLOCK_BYTES);
    }
    if (block[0] == 0 && memcmp(block, block + 1, BLOCK_BYTES - 1) == 0)
        return 0;
    add_block(store, contents);
    store->end++;
    return store->end - store->written == BUFFER_BLOCKS ? store_flush(store, error) : 0;
}

int store_write(struct store *store, struct contents *contents, uint64_t offset, const void *bytes,
                size_t length, struct error *error)
{
    for (const uint8_t *next = bytes; length > 0;) {
        const uint32_t logical = (uint32_t)(offset / BLOCK_BYTES);
        const size_t start = offset % BLOCK_BYTES;
        const size_t size = length < BLOCK_BYTES - start ? length : BLOCK_BYTES - start;
        if (logical != store->logical && store_finish(store, contents, error) < 0)
            return -1;
        uint8_t *block = open_block(store);
        memset(block + store->filled, 0, start - store->filled);
        memcpy(block + start, next, size);
        store->logical = logical;
        store->filled = start + size;
        next += size;
        offset += size;
        length -= size;
    }
    return 0;
}

int store_put(struct store *store, struct contents *contents, const void *bytes, size_t length,
              struct error *error)
{
    store_begin(store, contents);
    if (store_write(store, contents, 0, bytes, length, error) < 0)
        return -1;
    return store_finish(store, contents, error);
}

int store_read(struct store *store, const struct contents *contents, void *bytes, size_t length,
               struct error *error)
{
    if (store_flush(store, error) < 0)
        return -1;
    for (uint32_t i = 0; i < contents->count; i++) {
        const struct extent *extent = &store->extents.items[contents->first + i];
        const size_t start = (size_t)position(extent->logical);
        const size_t size = (size_t)position(extent->count);
        if (start < length && read_at(store, extent->physical, (uint8_t *)bytes + start,
                                      size < length - start ? size : length - start, error) < 0)
            return -1;
    }
    return 0;
}

struct compaction {
    struct store *store;
    /* Where the blocks will end. The gaps before it add up to the blocks after it. */
    uint32_t boundary;
    VEC(struct extent) gaps;
    size_t next_gap;
};

static int by_place(const void *a, const void *b)
{
    const struct extent *left = a, *right = b;
    return (left->physical > right->physical) - (left->physical < right->physical);
}

static void find_gaps(struct compaction *job, struct contents *const *files, size_t count)
{
    VEC(struct extent) live = {0};
    job->boundary = STORE_FIRST_BLOCK;
    for (size_t i = 0; i < count; i++) {
        for (uint32_t j = 0; j < files[i]->count; j++) {
            vec_push(&live, job->store->extents.items[files[i]->first + j]);
            job->boundary += live.items[live.count - 1].count;
        }
    }
    if (live.count > 0)
        qsort(live.items, live.count, sizeof(*live.items), by_place);
    uint32_t at = STORE_FIRST_BLOCK;
    vec_each (extent, &live) {
        if (extent->physical > at)
            vec_push(&job->gaps,
                     (struct extent){.logical = 0, .physical = at, .count = extent->physical - at});
        at = extent->physical + extent->count;
    }
    free(live.items);
}

static uint32_t lesser(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

/* Appends the extent's new pieces to the store's list. */
static int relocate(struct compaction *job, struct extent rest, struct error *error)
{
    struct store *store = job->store;
    while (rest.count > 0) {
        struct extent piece = rest;
        if (rest.physical < job->boundary) {
            piece.count = lesser(rest.count, job->boundary - rest.physical);
        } else {
            if (job->next_gap == job->gaps.count)
                return fail(error, "cannot compact the image: two files share a block");
            struct extent *gap = &job->gaps.items[job->next_gap];
            piece.physical = gap->physical;
            piece.count = lesser(rest.count, gap->count);
            for (uint32_t done = 0; done < piece.count; done += BUFFER_BLOCKS) {
                const uint32_t count = lesser(piece.count - done, BUFFER_BLOCKS);
                const size_t size = (size_t)position(count);
                if (read_at(store, rest.physical + done, store->buffer, size, error) < 0 ||
                    write_buffer(store, piece.physical + done, count, error) < 0)
                    return -1;
            }
            gap->physical += piece.count;
            gap->count -= piece.count;
            job->next_gap += gap->count == 0;
        }
        vec_push(&store->extents, piece);
        rest.logical += piece.count;
        rest.physical += piece.count;
        rest.count -= piece.count;
    }
    return 0;
}

int store_compact(struct store *store, struct contents *const *files, size_t count,
                  struct error *error)
{
    if (store_flush(store, error) < 0)
        return -1;
    struct compaction job = {.store = store};
    find_gaps(&job, files, count);
    int result = 0;
    for (size_t i = 0; result == 0 && job.boundary < store->end && i < count; i++) {
        const struct contents old = *files[i];
        files[i]->first = (uint32_t)store->extents.count;
        for (uint32_t j = 0; result == 0 && j < old.count; j++)
            result = relocate(&job, store->extents.items[old.first + j], error);
        files[i]->count = (uint32_t)store->extents.count - files[i]->first;
    }
    free(job.gaps.items);
    store->received = job.boundary - STORE_FIRST_BLOCK;
    store->end = store->written = job.boundary;
    if (result == 0 && ftruncate(store->fd, position(store->end)) < 0)
        return fail_errno(error, "cannot write the image");
    return result;
}
