/*
 * From an image's JSON documents to its layers and settings. This does no I/O: it asks the caller
 * for each document.
 */
#pragma once

#include "image/digest.h"

#if defined(__x86_64__)
#define IMAGE_ARCHITECTURE "amd64"
#else
#define IMAGE_ARCHITECTURE "arm64"
#endif

enum {
    DOCUMENT_MOST = 4 << 20
};

struct documents {
    /* Appends the file at a path within the image. Gives 1, 0 if there is none, or -1. */
    int (*read)(struct documents *documents, const char *path, struct text *contents,
                struct error *error);
};

struct manifest_layer {
    char *path;
    /* What it must hash to. Docker's older format has only the second. */
    struct digest stored;
    struct digest uncompressed;
};

struct manifest {
    /* From the bottom up. */
    VEC(struct manifest_layer) layers;
    /* The records of /.cordon/image. */
    struct text settings;
};

/* Whether the files are an image's, whole or not, and not just files. */
bool describes_image(struct documents *documents);
MUST_CHECK int manifest_load(struct documents *documents, struct manifest *manifest,
                             struct error *error);
void manifest_free(struct manifest *manifest);
#define AUTO_MANIFEST __attribute__((cleanup(manifest_free)))

/* The digest in the name of a blob, as in blobs/sha256/DIGITS or DIGITS.json, or an empty one. */
struct digest digest_in_path(const char *path);
