/*
 * Copies and checksums of large sparse files. A page of zeroes and a hole are the same to both.
 *
 * The checksum is XXH3's 128 bits. It finds damage, and proves nothing about who wrote a file:
 * whoever can change a snapshot can change its manifest too.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum {
    CHECKSUM_DIGITS = 32
};

struct checksum {
    char hex[CHECKSUM_DIGITS + 1];
};

struct checksum checksum_of(const void *bytes, size_t length);

/*
 * Reads the first `size` bytes of `from`. They go to the empty file `to`, unless that is -1, and
 * into `digest`, unless that is NULL. Sets errno only.
 */
MUST_CHECK int contents_copy(int from, uint64_t size, int to, struct checksum *digest);

/*
 * A packed file holds each page that is not blank behind its offset (8 bytes, little-endian).
 * Reading it is quick even where holes cannot be found, as on NFS 3 or after a plain copy.
 * Both functions set errno only.
 */
MUST_CHECK int contents_pack(int from, uint64_t size, int to);
/* `size` is that of the whole, which `to` gets. A page outside it is EINVAL. */
MUST_CHECK int contents_unpack(int from, uint64_t size, int to);
