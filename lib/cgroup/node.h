/*
 * One run's directory in one cgroup hierarchy.
 *
 * The run holds a lock on the directory, which the kernel releases when the run's last process
 * ends. So a directory with such a name that is not locked was left by a kill, and any run may
 * empty and remove it.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define NODE_PREFIX "cordon-"

struct node {
    /* NULL if there is no node. */
    char *path;
    /* The directory, locked. */
    int fd;
};

/* A new name: the prefix and 16 random hexadecimal digits. The caller frees it. */
char *node_name(struct error *error);
bool node_is_name(const char *name, const char *suffix);

MUST_CHECK int node_make(const char *parent, struct node *node, struct error *error);
/* Kills what is in it, and removes it with the cgroups below it. */
MUST_CHECK int node_remove(struct node *node, struct error *error);

enum sweep {
    SWEEP_REMOVE,
    /* Ends the processes and leaves the directories. Only for v2. */
    SWEEP_EMPTY,
};

/* Clears away the nodes that killed runs of this user left in `parent`. */
void node_sweep(const char *parent, enum sweep how);
