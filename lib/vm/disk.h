/* The disk that takes a guest's writes. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum {
    DISK_BYTES_PER_INODE = 8192
};

/*
 * Returns an empty ext4 in a memfd, which is gone with its last user. It is sparse: making it
 * writes a few pages, whatever the size. The host never reads it afterwards.
 */
MUST_CHECK int disk_make(uint64_t size, struct error *error);
