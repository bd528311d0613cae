/* A layer whose data is in the store, and how the OCI specification lays one over a tree. */
#pragma once

#include "image/image.h"
#include "layer/name.h"

struct layer_entry {
    /* NAME_PLAIN, NAME_WHITEOUT or NAME_OPAQUE. */
    enum name_kind kind;
    const char *path;
    /* A plain entry has one of these: its inode, or the path that it is a hard link to. */
    struct node *node;
    const char *link;
};

struct layer {
    struct layer_entry *items;
    size_t count;
    size_t capacity;
};

void layer_free(struct layer *layer);
#define AUTO_LAYER __attribute__((cleanup(layer_free)))

/*
 * Adds an entry under its name in an archive. `link` is a hard link's target, or else NULL. The
 * caller fills in *node, which is NULL if the entry needs none.
 */
MUST_CHECK int layer_add(struct image *image, struct layer *layer, const char *raw_name,
                         const char *link, struct node **node, struct error *error);
MUST_CHECK int layer_merge(struct image *image, const struct layer *layer, struct error *error);
