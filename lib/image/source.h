/* Lays a source over the image, whichever kind it is. */
#pragma once

#include "image/manifest.h"
#include "image/unpack.h"

/* `path` is a file, a directory, or "-" for standard input. */
MUST_CHECK int source_add(struct image *image, const char *path, struct error *error);
/* The same, where errors call it `title` unless that is NULL. */
MUST_CHECK int source_add_as(struct image *image, const char *path, const char *title,
                             struct error *error);
/* Reads only the documents of an image that is a directory. */
MUST_CHECK int source_manifest(const char *path, struct manifest *manifest, struct error *error);
/* A tar archive, of files or of an image, in any compression. In archive.c. */
MUST_CHECK int source_add_archive(struct image *image, struct stream *stream, struct error *error);

/* Where an image's files are: a directory, or an archive that has been read. */
struct blobs {
    struct documents documents;
    /* Gives a layer that lasts until the next call, or NULL. */
    const struct unpacked *(*layer)(struct blobs *blobs, const char *path, struct error *error);
};

MUST_CHECK int source_add_image(struct image *image, struct blobs *blobs, struct error *error);
