/*
 * A layer of changes as a tree in memory.
 *
 * The tar is parsed once (tree.c), the tree is compared with the workspace and judged (plan.h),
 * and what was accepted is saved (writer.h) or written back (apply.h). Those later steps take
 * names from the tree and only raw file data from the tar, so they cannot read it differently.
 */
#pragma once

#include <sys/stat.h>

#include "base/strlist.h"
#include "changes/verdict.h"
#include "layer/stream.h"

/* A stretch of a file's data, and where it lies in the file that holds it. */
struct piece {
    uint64_t offset;
    uint64_t source;
    uint64_t length;
};

/* An inode. Hard links share one. */
struct content {
    mode_t mode;
    struct timespec modified;
    uint64_t size;
    char *target;
    struct piece *pieces;
    size_t piece_count;

    /* The first name that it got in the stage, and in an archive. */
    size_t staged;
    char *archived;
};

enum action {
    /* A directory that stays as it is, or the deletion of what is not there. */
    ACTION_NONE,
    ACTION_ADD,
    /* Replaces what is there, or changes a directory's permissions. */
    ACTION_MODIFY,
    ACTION_DELETE,
};

/* What the workspace had at a path when the plan was made. */
struct sighting {
    /* 0 for nothing. */
    mode_t mode;
    bool linked;
    ino_t inode;
    off_t size;
    struct timespec modified;
    struct timespec changed;
};

struct change {
    char *name;
    /* NULL for a whiteout, and for a directory that only its entries imply. */
    struct content *content;
    /* The layer deletes what the workspace has here, or in here. */
    bool whiteout;
    bool opaque;
    /* A hard link to something that the layer does not have. */
    bool dangling;
    /* A tsearch(3) tree of struct change. */
    void *children;

    /* The plan. Nothing below a refusal counts. */
    enum refusal refusal;
    enum action action;
    bool conflict;
    struct sighting host;
    /* Its name in the stage, from 1. */
    size_t staged;
};

struct change_list {
    struct change **items;
    size_t count;
    size_t capacity;
};

/* An entry whose name gives it no place in the tree. */
struct stray {
    char *name;
    enum refusal refusal;
};

struct change_limits {
    uint64_t bytes;
    uint64_t entries;
};

struct change_tree {
    struct change root;
    VEC(struct stray) strays;
    VEC(struct content *) contents;
};

MUST_CHECK int tree_read(struct change_tree *tree, struct stream *layer,
                         const struct change_limits *limits, struct error *error);
void tree_free(struct change_tree *tree);
#define AUTO_TREE __attribute__((cleanup(tree_free)))

/* The file type that a path has after the change, or 0 if it is deleted. */
mode_t change_type(const struct change *change);
/* Finds a child, or adds a blank one. */
struct change *change_child(struct change *parent, const char *name, bool *added);
/* The children, sorted by name. */
struct change_list change_children(const struct change *change);
void change_list_free(struct change_list *list);
#define AUTO_CHANGES __attribute__((cleanup(change_list_free)))

/* Visits parents before their children, and nothing below a refusal. Stops at the first -1. */
typedef int change_visitor(void *context, struct change *change, const char *path,
                           struct error *error);
int tree_walk(struct change_tree *tree, change_visitor *visit, void *context, struct error *error);
