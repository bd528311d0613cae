/* From a registry's documents to the image for this platform. It does no I/O: it asks for each. */
#pragma once

#include "image/digest.h"

struct descriptor {
    struct digest digest;
    uint64_t size;
};

struct repository {
    /* Appends "manifests/..." or "blobs/...", which has this digest unless that is empty. */
    int (*get)(struct repository *repository, const char *path, const struct digest *digest,
               struct text *contents, struct error *error);
};

/* All zeroes is none. */
struct choice {
    struct text manifest;
    const char *manifest_type;
    struct text config;
    /* Each once, even if the image repeats it. */
    VEC(struct descriptor) layers;
};

/* `version` is a tag or a digest. */
MUST_CHECK int choice_make(struct repository *repository, const char *version,
                           struct choice *choice, struct error *error);
void choice_free(struct choice *choice);
#define AUTO_CHOICE __attribute__((cleanup(choice_free)))
