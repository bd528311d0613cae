/* What the name of an entry in an OCI layer means. Pure. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define WHITEOUT_PREFIX ".wh."
#define OPAQUE_MARKER ".wh..wh..opq"

enum name_kind {
    NAME_PLAIN,
    /* Deletes `path`. */
    NAME_WHITEOUT,
    /* Empties the directory `path`. */
    NAME_OPAQUE,
    /* The rest have no path. This one uses the whiteout prefix in any other way. */
    NAME_RESERVED,
    NAME_LEAVES_ROOT,
    NAME_TOO_LONG,
};

struct layer_name {
    enum name_kind kind;
    /* It started with a slash, or had a ".." that stayed inside the root. */
    bool absolute;
    bool went_up;
    unsigned depth;
    /* Components joined by single slashes, none of them "." or "..". The root is "". */
    char path[PATH_MAX];
};

void layer_name_parse(const char *raw, struct layer_name *name);
