/* Where this process's own cgroups are in the file system. */
#pragma once

#include "cgroup/controller.h"

struct location {
    /* The cgroup's directory, or NULL if no mount shows it. */
    char *path;
    /* It is the top of its mount, so its parent is out of reach. */
    bool top;
    /* In cgroup v2. */
    bool unified;
};

/* `cgroups` and `mounts` are the contents of /proc/self/cgroup and /proc/self/mountinfo. */
struct location layout_locate(const char *cgroups, const char *mounts, const char *controller);

struct layout {
    struct location of[CONTROLLER_COUNT];
};

MUST_CHECK int layout_read(struct layout *layout, struct error *error);
void layout_free(struct layout *layout);
#define AUTO_LAYOUT __attribute__((cleanup(layout_free)))
