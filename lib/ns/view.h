/* The file system that the command sees. */
#pragma once

#include "guard/guard.h"
#include "plan/plan.h"

struct view {
    const struct plan *plan;
    struct guards guards;
    /* The name of the caller's terminal, or NULL. */
    const char *terminal;
    /* With a copy: a directory for the overlay's "upper", "work" and "shown". */
    const char *layers;
    /* With an image: its files, and a directory for its overlay's "upper" and "work". */
    const char *image;
    const char *image_layer;
    /* In place of the overlay: the real path of a whole copy. */
    const char *clone;
    /* With lent caches: a directory of this run's own in scratch, for their overlays. */
    const char *cache_work;
    /* For the warden: the host's root, which the caller opens before it makes the namespace. */
    int host;
    /* view_enter opens the view's root, and a private directory; that is -1 if the warden has no
     * work. */
    int root;
    int store;
};

/* In a new mount namespace, with every capability: builds the view and makes it the root. */
MUST_CHECK int view_enter(struct view *view, struct error *error);
