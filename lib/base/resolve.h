/* A path's real name, and the symbolic links that lead there. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct resolved {
    /* The caller frees it. NULL after a failure. */
    char *path;
    /* The S_IFMT bits. */
    mode_t type;
};

/* Something that a path passes through. */
struct step {
    char *path;
    /* What the link says; NULL for a directory that the path leaves again by "..". */
    char *target;
};

typedef VEC(struct step) step_list;
void steps_free(step_list *steps);

/*
 * Resolves an absolute path, and returns an O_PATH descriptor for the very file that has the real
 * name. Adds to `steps`, unless that is NULL. On failure error->code has the errno.
 */
MUST_CHECK int resolve_path(const char *path, struct resolved *found, step_list *steps,
                            struct error *error);
