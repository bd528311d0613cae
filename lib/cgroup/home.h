/*
 * Finding the cgroup v2 directory in which this process may make cgroups with limits.
 *
 * A cgroup that holds processes cannot give controllers to its children, unless it is the root. So
 * the process's own cgroup is rarely the answer. In order of preference, the home is:
 *
 *   1. the root, if the process is there;
 *   2. the parent, if the process is in a leaf of a tree that is its to manage;
 *   3. the process's own cgroup, if it is alone in it and can step down into a leaf;
 *   4. a new scope from systemd, in which it steps down likewise.
 */
#pragma once

#include "cgroup/layout.h"

struct home {
    char *path;
    /* It is a scope that systemd made for this process. */
    bool scope;
    /* This process left it for a leaf, and should return. */
    bool vacated;
};

/* Lowers `limits` to those of each cgroup of this process that the home is not within. */
MUST_CHECK int home_find(const struct location *own, struct cgroup_limits *limits,
                         struct home *home, struct error *error);
/* Gives the home's children a controller. */
MUST_CHECK int home_enable(const struct home *home, enum controller controller,
                           struct error *error);
/* Sweeps the scopes of other runs, which no later run would have as its home. */
void home_sweep_scopes(const struct home *home);
void home_leave(struct home *home);
