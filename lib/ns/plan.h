/* Which mounts make a view of only the granted paths. Pure. */
#pragma once

#include "policy/grants.h"

enum entry_kind {
    /* The host's own file or tree. */
    ENTRY_BIND,
    /* The workspace, under an overlay. */
    ENTRY_COPY,
    /* The sandbox's own. */
    ENTRY_TEMPORARY,
    ENTRY_PROC,
    ENTRY_TERMINALS,
};

struct entry {
    /* Borrowed from the grants. */
    const char *path;
    enum entry_kind kind;
    bool is_directory;
    bool writable;
    bool executable;
    /* The index of the entry that this one is mounted in, or -1. */
    int parent;
};

/* In the order of path_compare, which is an order to mount them in. */
typedef VEC(struct entry) view_plan;

/* `copied` is the workspace if the command is to work on a copy, else NULL. */
void view_plan_make(const struct grants *grants, const char *copied, view_plan *plan);
/* The innermost entry at or above a path, or NULL. */
const struct entry *view_plan_find(const view_plan *plan, const char *path);
/* Whether an entry shows the host's files. NULL, for the bare root, does not. */
bool entry_is_hosts(const struct entry *entry);
