/* The file system that the command sees. */
#pragma once

#include "ns/plan.h"
#include "policy/guard.h"

struct view {
    struct grants grants;
    struct guards guards;
    view_plan plan;
    const char *directory;
    /* The name of the caller's terminal, or NULL. */
    const char *terminal;
    /* With a copy: the workspace, and a directory for the overlay's "upper" and "work". */
    const char *copied;
    const char *layers;
    /* In place of the overlay: the real path of a whole copy. */
    const char *clone;
    /* The guards that are mounted, as indexes of guards.found; view_enter fills it. */
    VEC(size_t) mounted;
    bool entered;
};

/* In a new mount namespace, with every capability: builds the view and makes it the root. */
MUST_CHECK int view_enter(struct view *view, struct error *error);
