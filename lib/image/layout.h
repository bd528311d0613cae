/* Writes an OCI layout of one image, which is how the image store keeps owners and modes. */
#pragma once

#include "image/manifest.h"
#include "image/merge.h"

#define LAYOUT_BLOBS "blobs/sha256"
/* Beside index.json: the digits of the manifest's digest, for a reader that parses no JSON. */
#define LAYOUT_DIGEST "digest"
/* After the name of a blob: it is another image's, and saves a download if this one needs it. */
#define LAYOUT_SPARE ".spare"

/* Lists the image's whole tree as one layer. */
void layer_from_tree(struct image *image, struct layer *layer);
/* Writes the layer as a tar archive among the open directory's `blobs`, and adds it to `manifest`.
 */
MUST_CHECK int layout_add_layer(struct image *image, const struct layer *layer, int blobs,
                                struct manifest *manifest, struct error *error);
/* Writes the documents. Each layer of the manifest must be among the blobs. */
MUST_CHECK int layout_finish(int directory, const struct manifest *manifest, struct error *error);

/* Writes the files that make `directory` a layout of the manifest with that digest. In index.c. */
MUST_CHECK int layout_write_index(int directory, const char *type, const struct digest *manifest,
                                  size_t size, struct error *error);
/* Writes a document among the blobs. */
MUST_CHECK int layout_put_blob(int directory, const struct text *contents, struct digest *digest,
                               struct error *error);
/* Adds a descriptor to a JSON document. */
void layout_describe(struct text *out, const char *key, const char *type,
                     const struct digest *digest, uint64_t size);
