/* The paths that a run needed beyond a baseline, and the few grants that come to the same. */
#pragma once

#include "trace/request.h"
#include "trace/table.h"

struct need {
    /* As a grant must name it, for the view to have the links on the way. */
    char *name;
    char *path;
    struct strlist links;
    /* ACCESS_ bits. With none, it was only found; or if it is a directory, perhaps `listed`. */
    unsigned access;
    bool is_directory;
    bool listed;
    bool entered;
    /* Another need gives all that this does. */
    bool covered;
    /* It stands for many needs below it, and grants more than they do. */
    bool widened;
    /* The guard that the baseline has on it. */
    enum guard_kind guard;
};

/* All zeroes but the sandboxes to begin with. */
struct needs {
    /* The one that the command runs in, and the one that the grants will add to. */
    const struct sandbox *given;
    const struct sandbox *baseline;
    struct table table;
    /* What the command made outside the baseline, which the next run may not find. */
    struct table made;
    /* The links outside it that the command read, as realpath(3) does, rather than followed. */
    struct table links;
};

/* Finds or adds one. */
struct need *need_for(struct needs *needs, const char *name, const char *path, bool is_directory);
/* Whether a directory may be granted for the sake of what is in it. */
bool need_may_widen_to(const char *directory);

/* Takes in a request that has succeeded. */
void needs_note(struct needs *needs, const struct request *request);
/* Marks what is covered, and adds the directories that cover it. */
void needs_tidy(struct needs *needs);
void needs_free(struct needs *needs);
