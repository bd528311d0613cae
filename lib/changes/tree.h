/*
 * A layer of changes as a tree in memory.
 *
 * The tar is parsed once (tree.c), the tree is compared with the workspace and judged (review.h),
 * and what was accepted is saved (writer.h) or written back (apply.h). Those later steps take
 * names from the tree and only raw file data from the tar, so they cannot read it differently.
 */
#pragma once

#include <sys/stat.h>

#include "base/strlist.h"
#include "base/text.h"
#include "changes/verdict.h"
#include "channel/ledger.h"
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
    /* In place of pieces: all of the data, which the plan has made. */
    char *bytes;
    bool is_linked;
    /* For git's index, once it is reviewed: git_index_digest. Otherwise 0. */
    uint64_t digest;

    /* The slot of its first name in the stage, and step_mark of that file. */
    size_t staged;
    uint64_t staged_mark;
    /* Its first path in the archive that is being saved. */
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

/* An entry of the workspace that is removed along with its directory. */
struct removal {
    char *path;
    struct stamp stamp;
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
    enum repository_kind repository;
    enum refusal refusal;
    enum action action;
    bool conflict;
    /* What the workspace had there when the plan was made. */
    struct stamp host;
    /* For a directory that is deleted: all that it holds, parents first. */
    VEC(struct removal) removals;
    /* The host's version came in while a command ran that may not have seen it, so it is saved. */
    bool saves_host;
    /* For a directory: the host has moved or removed it meanwhile; it gets the layer's time. */
    bool recreates;
    bool sets_time;
    /* As if the layer did not have it. */
    bool left_out;
    /* The workspace already has this file, or one that means the same. */
    bool idle;
    /* The command left it as it was shown, so a saved layer omits it. */
    bool unsaved;
    /* A configuration file that is merged into the workspace's, not put in its place. */
    struct amendment *merge;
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
    VEC(struct amendment *) amendments;
    uint64_t merged_bytes;
};

MUST_CHECK int tree_read(struct change_tree *tree, struct stream *layer,
                         const struct change_limits *limits, struct error *error);
void tree_free(struct change_tree *tree);
#define AUTO_TREE __attribute__((cleanup(tree_free)))

/* The file type that a path has after the change, or 0 if it is deleted. */
mode_t change_type(const struct change *change);
struct change *change_find(const struct change *parent, const char *name);
/* Gives a change a content that it shares with no hard link, with `bytes` unless that is NULL. */
void change_own_content(struct change_tree *tree, struct change *change, const struct text *bytes);
/* Finds a child, or adds a blank one. */
struct change *change_child(struct change *parent, const char *name, bool *added);
/* The children that are not left out, sorted by name. */
struct change_list change_children(const struct change *change);
void change_list_free(struct change_list *list);
#define AUTO_CHANGES __attribute__((cleanup(change_list_free)))

/* Visits parents before their children, and nothing below a refusal. Stops at the first -1. */
typedef int change_visitor(void *context, struct change *change, const char *path,
                           struct error *error);
int tree_walk(struct change_tree *tree, change_visitor *visit, void *context, struct error *error);
