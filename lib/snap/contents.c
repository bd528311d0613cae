#include "snap/contents.h"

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
    if (fd < 0 || length == 0)
        return 0;
    return lseek(fd, offset, SEEK_SET) < 0 ? -1 : write_all(fd, bytes, length);
}

/* Each page that is not blank counts with its offset. Neighbours are written together. */
static int take_chunk(const uint8_t *chunk, size_t length, off_t offset, int to, XXH3_state_t *hash)
{
    size_t start = 0;
    for (size_t at = 0; at < length; at += PAGE) {
        const size_t size = MIN(PAGE, length - at);
        if (is_blank(chunk + at, size)) {
            if (write_at(to, chunk + start, at - start, offset + (off_t)start) < 0)
                return -1;
            start = at + size;
        } else if (hash != NULL) {
            XXH3_128bits_update(hash, &(uint64_t){(uint64_t)offset + at}, sizeof(uint64_t));
            XXH3_128bits_update(hash, chunk + at, size);
        }
    }
    return write_at(to, chunk + start, length - start, offset + (off_t)start);
}

static int take_range(int from, off_t offset, off_t end, uint8_t *chunk, int to, XXH3_state_t *hash)
{
    while (offset < end) {
        const size_t length = (size_t)MIN(CHUNK, end - offset);
        const ssize_t count = pread(from, chunk, length, offset);
        if (count >= 0 && (size_t)count != length)
            errno = EIO;
        if ((size_t)count != length || take_chunk(chunk, length, offset, to, hash) < 0)
            return -1;
        offset += count;
    }
    return 0;
}

int contents_copy(int from, uint64_t size, int to, struct checksum *digest)
{
    XXH3_state_t hash;
    XXH3_INITSTATE(&hash);
    XXH3_128bits_reset(&hash);
    AUTO_FREE uint8_t *chunk = mem_resize(NULL, CHUNK, 1);
    if (to >= 0 && ftruncate(to, (off_t)size) < 0)
        return -1;
    for (off_t offset = 0; offset < (off_t)size;) {
        const off_t data = lseek(from, offset, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            break;
        const off_t hole = data < 0 ? -1 : lseek(from, data, SEEK_HOLE);
        if (hole < 0)
            return -1;
        offset = MIN(roundup(MAX(hole, data + 1), PAGE), (off_t)size);
        if (take_range(from, data / PAGE * PAGE, offset, chunk, to, digest ? &hash : NULL) < 0)
            return -1;
    }
    if (digest != NULL)
        *digest = spell(XXH3_128bits_digest(&hash));
    return 0;
}
