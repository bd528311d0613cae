/* Which mounts make a view of only the granted paths. Pure. */
#pragma once

#include "plan/grants.h"

enum mount_kind {
    /* The host's own file or tree. */
    MOUNT_BIND,
    /* The workspace, under an overlay. */
    MOUNT_COPY,
    /* A cache of the host's, under an overlay whose writes go to the path itself. */
    MOUNT_CACHE,
    /* The sandbox's own. */
    MOUNT_IMAGE,
    MOUNT_TEMPORARY,
    MOUNT_HOME,
    /*
     * The directories in that home which lead to the project. What was written there would be lost.
     */
    MOUNT_BARE,
    MOUNT_PROC,
    MOUNT_TERMINALS,
};

struct mount {
    /* Borrowed from the grants. */
    const char *path;
    enum mount_kind kind;
    bool is_directory;
    bool writable;
    bool executable;
    /* The index of the entry that this one is mounted in, or -1. */
    int parent;
    /* For a cache, and for a home that is kept: the real path of the host's directory. */
    const char *source;
};

/* In the order of path_compare, which is an order to mount them in. */
typedef VEC(struct mount) mount_list;

/*
 * `copied` is the workspace if the command is to work on a copy, else NULL. `own` are mounts that
 * no grant stands for; it may be NULL.
 */
void mounts_make(const struct grants *grants, const char *copied, const mount_list *own,
                 mount_list *mounts);
/* The innermost entry at or above a path, or NULL. */
const struct mount *mounts_find(const mount_list *mounts, const char *path);
/* Whether an entry shows the host's files. NULL, for the bare root, does not. */
bool mount_is_hosts(const struct mount *entry);
/* Whether the command can write there, and that ends with the run. */
bool mount_is_transient(const struct mount *entry);
