/*
 * An image while it is built: its tree in memory, and its data in the store.
 *
 * A source becomes layers (source.h), each layer is merged into the tree (merge.h), the tree is
 * trimmed (prune.h), and the file system is written around the data (ext4.h).
 */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "base/strlist.h"
#include "base/text.h"
#include "image/store.h"

#define DEFAULT_SIZE_LIMIT (UINT64_C(32) << 30)

struct attribute {
    struct attribute *next;
    const char *name;
    const void *value;
    size_t length;
};

/* An inode. */
struct node {
    mode_t mode;
    uid_t uid;
    gid_t gid;
    /* The inode's number and link count, once ext4.c has worked them out. */
    uint32_t number;
    uint32_t links;
    /* The last layer that gave it a name, counted from 1. */
    uint32_t layer;
    struct timespec modified;
    uint64_t size;
    struct contents contents;
    struct attribute *attributes;
    union {
        const char *target;
        dev_t device;
        struct {
            /* A tsearch(3) tree of struct name. */
            void *names;
            struct node *parent;
            size_t path_length;
        };
    };
};

/* An entry of a directory. */
struct name {
    const char *text;
    /* NULL once it has been deleted. */
    struct node *node;
};

struct name_list {
    struct name **items;
    size_t count;
    size_t capacity;
};

struct image_options {
    /* 0 for as little as is needed. */
    uint64_t size;
    uint64_t inodes;
    struct strlist excludes;
    bool harden;
    bool show_progress;
};

struct image {
    const struct image_options *options;
    struct store store;
    struct node *root;
    /* The records of /.cordon/image. */
    struct text settings;
    /* It may become a directory, so an entry must not go through a link to a place that it lacks.
     */
    bool is_for_host;

    uint32_t layers;
    uint64_t entries;
    uint64_t expanded;
    uint64_t progress_due;
    bool progress_shown;
    /* Everything that image_alloc has given out. */
    VEC(char *) chunks;
    size_t chunk_left;
    uint64_t allocated;
    VEC(struct node *) directories;
};

/* `fd` is an empty regular file. */
void image_init(struct image *image, int fd, const struct image_options *options);
void image_free(struct image *image);
#define AUTO_IMAGE __attribute__((cleanup(image_free)))

/* Zeroed memory that lasts as long as the image, and a copy there with a NUL after it. */
void *image_alloc(struct image *image, size_t size) __attribute__((returns_nonnull));
char *image_copy(struct image *image, const void *bytes, size_t length);
/* Counts an entry, and fails if the entries or their memory are past the limit. */
MUST_CHECK int image_count_entry(struct image *image, struct error *error);
void image_show_progress(struct image *image);

/* Adds an extended attribute, unless it is in none of Linux's namespaces. */
void node_add_attribute(struct image *image, struct node *node, const char *name, const void *value,
                        size_t length);

/* What a name in a directory stands for, or NULL. */
struct node *directory_get(const struct node *directory, const char *name);
/* Adds or replaces a name, or with NULL deletes it. */
void directory_set(struct image *image, struct node *directory, const char *name,
                   struct node *node);
/* Puts a new, empty directory with mode 755 under a name. */
struct node *directory_add(struct image *image, struct node *parent, const char *name,
                           struct error *error);
void directory_empty(struct node *directory);
/* Replaces the list's items with the directory's names, sorted. */
void directory_names(const struct node *directory, struct name_list *list);
