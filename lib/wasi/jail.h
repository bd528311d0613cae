/*
 * A root directory that holds only a layout's areas, each at its real path.
 *
 * It is a read-only tmpfs with bind mounts, in a mount namespace of this process's own. Nothing is
 * made on the host, and the last thread's end removes it all.
 */
#pragma once

#include "wasi/layout.h"

struct jail {
    const struct layout *layout;
    bool entered;
    /* Polls with POLLPRI when a mount goes; -1 if no mount guards anything. */
    int changes;
};

/*
 * Does nothing if the layout has no use for a jail; in one, it adds the working directory to the
 * preopens. The process must have one thread.
 */
MUST_CHECK int jail_enter(struct jail *jail, struct layout *layout, struct best_effort *effort,
                          struct error *error);
/* Fails if the host has replaced a guarded file, which takes away the mount that was on it. */
MUST_CHECK int jail_check(const struct jail *jail, struct error *error);
