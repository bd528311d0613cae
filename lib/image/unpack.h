/* Tar archives and directories into layers, and their data into the store. */
#pragma once

#include "image/digest.h"
#include "image/merge.h"
#include "layer/reader.h"

/* The most that may follow the end of a tar archive. */
enum {
    TAR_PADDING_MOST = 64 << 20
};

/* A decompressed stream that ends in an error when the sources have expanded too far. */
struct meter {
    struct stream stream;
    struct image *image;
    struct stream *source;
};

struct meter meter_over(struct image *image, struct stream *source);

/* Adds a tar reader's current entry. */
MUST_CHECK int unpack_entry(struct image *image, struct reader *tar, struct layer *layer,
                            struct error *error);

/* A layer of an image, with the digests that it turned out to have. */
struct unpacked {
    struct layer layer;
    struct digest stored;
    struct digest uncompressed;
};

MUST_CHECK int unpack_blob(struct image *image, struct stream *blob, struct unpacked *result,
                           struct error *error);
/* Stores the data of an open file, whose size the node has. In scan.c. */
MUST_CHECK int unpack_file(struct image *image, int fd, struct node *node, struct error *error);
/* Reads an open directory, in order of names. In scan.c. */
MUST_CHECK int unpack_directory(struct image *image, int directory, struct layer *layer,
                                struct error *error);
