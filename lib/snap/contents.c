#include "snap/contents.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Only the header is used, so that fcboot stays static. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/file.h"

enum {
    PAGE = 4096,
    CHUNK = 32 * PAGE
};

static struct checksum spell(XXH128_hash_t hash)
{
    struct checksum sum;
    snprintf(sum.hex, sizeof(sum.hex), "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return sum;
}

struct checksum checksum_of(const void *bytes, size_t length)
{
    return spell(XXH3_128bits(bytes, length));
}

static bool is_blank(const uint8_t *page, size_t length)
{
    return page[0] == 0 && memcmp(page, page + 1, length - 1) == 0;
}

static int write_at(int fd, const uint8_t *bytes, size_t length, off_t offset)
{
    for (size_t done = 0; done < length;) {
        const ssize_t count = pwrite(fd, bytes + done, length - done, offset + (off_t)done);
        if (count < 0)
            return -1;
        done += (size_t)count;
    }
    return 0;
}

/* Takes neighbouring pages, none of them blank. */
typedef int run_taker(void *context, const uint8_t *bytes, size_t length, off_t offset);

static int take_chunk(const uint8_t *chunk, size_t length, off_t offset, run_taker *take,
                      void *context)
{
    for (size_t start = 0, end = 0; start < length; start = end += PAGE) {
        while (end < length && !is_blank(chunk + end, MIN(PAGE, length - end)))
            end = MIN(end + PAGE, length);
        if (end > start && take(context, chunk + start, end - start, offset + (off_t)start) < 0)
            return -1;
    }
    return 0;
}

static int each_run(int from, uint64_t size, run_taker *take, void *context)
{
    AUTO_FREE uint8_t *chunk = mem_resize(NULL, CHUNK, 1);
    for (off_t offset = 0; offset < (off_t)size;) {
        const off_t data = lseek(from, offset, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            break;
        const off_t hole = data < 0 ? -1 : lseek(from, data, SEEK_HOLE);
        if (hole < 0)
            return -1;
        const off_t end = MIN(roundup(MAX(hole, data + 1), PAGE), (off_t)size);
        for (offset = data / PAGE * PAGE; offset < end; offset = MIN(offset + CHUNK, end)) {
            const size_t length = (size_t)MIN(CHUNK, end - offset);
            const ssize_t count = pread(from, chunk, length, offset);
            if (count >= 0 && (size_t)count != length)
                errno = EIO;
            if ((size_t)count != length || take_chunk(chunk, length, offset, take, context) < 0)
                return -1;
        }
    }
    return 0;
}

struct copying {
    XXH3_state_t hash;
    bool hashes;
    int to;
};

static int copy_run(void *context, const uint8_t *bytes, size_t length, off_t offset)
{
    struct copying *copying = context;
    for (size_t at = 0; copying->hashes && at < length; at += PAGE) {
        const uint64_t place = htole64((uint64_t)offset + at);
        XXH3_128bits_update(&copying->hash, &place, sizeof(place));
        XXH3_128bits_update(&copying->hash, bytes + at, MIN(PAGE, length - at));
    }
    return copying->to < 0 ? 0 : write_at(copying->to, bytes, length, offset);
}

int contents_copy(int from, uint64_t size, int to, struct checksum *digest)
{
    struct copying copying = {.hashes = digest != NULL, .to = to};
    XXH3_128bits_reset(&copying.hash);
    if ((to >= 0 && ftruncate(to, (off_t)size) < 0) || each_run(from, size, copy_run, &copying) < 0)
        return -1;
    if (digest != NULL)
        *digest = spell(XXH3_128bits_digest(&copying.hash));
    return 0;
}

struct record {
    uint64_t offset;
    uint8_t page[PAGE];
};

static int pack_run(void *context, const uint8_t *bytes, size_t length, off_t offset)
{
    for (size_t at = 0; at < length; at += PAGE) {
        struct record record = {htole64((uint64_t)offset + at)};
        memcpy(record.page, bytes + at, MIN(PAGE, length - at));
        if (write_all(*(int *)context, &record, sizeof(record)) < 0)
            return -1;
    }
    return 0;
}

int contents_pack(int from, uint64_t size, int to)
{
    return each_run(from, size, pack_run, &to);
}

int contents_unpack(int from, uint64_t size, int to)
{
    if (ftruncate(to, (off_t)size) < 0)
        return -1;
    struct record record;
    for (off_t next = 0;; next += (off_t)sizeof(record)) {
        const ssize_t count = pread(from, &record, sizeof(record), next);
        if (count <= 0)
            return (int)count;
        const uint64_t offset = le64toh(record.offset);
        if (count != sizeof(record) || offset >= size || size - offset < PAGE) {
            errno = EINVAL;
            return -1;
        }
        if (write_at(to, record.page, PAGE, (off_t)offset) < 0)
            return -1;
    }
}
