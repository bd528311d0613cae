/*
 * The directories that a guest is handed, and their names.
 *
 * A guest has no working directory. Its libc gives a path to the directory whose name is the path's
 * longest prefix, so each is handed over under every name by which a user would reach it.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct preopen {
    char *name;
    /* Real. */
    char *path;
    bool writable;
    /* After preopens_open. */
    int fd;
};

typedef VEC(struct preopen) preopen_list;

/* Names a real directory relative to `here`, the real working directory, and absolutely. */
void preopens_add(preopen_list *preopens, const char *path, const char *here, bool writable);
/* Names it as the user wrote it, through links or "..". `typed` has been made absolute. */
void preopens_add_typed(preopen_list *preopens, const char *path, const char *typed,
                        const char *here, bool writable);
/* Inside the jail, if there is one. */
MUST_CHECK int preopens_open(preopen_list *preopens, struct error *error);
