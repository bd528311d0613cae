/* A package cache of the host's, below the command's own in scratch. */
#pragma once

#include "ns/view.h"

/* On the stage, for a MOUNT_CACHE. It needs view->cache_work. */
MUST_CHECK int lent_cache_mount(const struct view *view, const struct mount *entry,
                                const char *target, struct error *error);
