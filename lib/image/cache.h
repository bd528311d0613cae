/*
 * Adding to the image store of store/catalog.h. This process reads no hostile bytes: it has
 * cordon-pull and workers fill a directory, and renames what they leave. An error may be "".
 */
#pragma once

#include "image/worker.h"
#include "store/images.h"

struct cache_options {
    enum pull_policy pull;
    bool plain_http;
    struct strlist mirrors;
    /* Only for their limits and progress. */
    const struct image_options *image;
    struct best_effort *effort;
};

/*
 * Makes sure that the store has the image, and that form of it unless `form` is NULL. Gives the
 * path of its layout, which stays locked until this process ends.
 */
char *cache_get(const struct cache_options *options, const char *word, const enum image_form *form,
                struct error *error);
/* Stores `base` with the layer of overlay.h, under a name. */
MUST_CHECK int cache_save(const struct cache_options *options, const char *base, const char *upper,
                          const struct strlist *left_out, const char *word, struct error *error);
