/* Hears, through inotify(7), of the names that come and go in the host's directories. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct watched {
    int id;
    char *path;
};

/* Set `fd` to -1. It stays so until the first directory is added, or if the user has no more. */
struct watcher {
    int fd;
    /* By id. */
    VEC(struct watched) directories;
};

/* With `contents`, also of files that were written. A directory that cannot be watched is not. */
void watcher_add(struct watcher *watcher, const char *directory, bool contents);

/* `path` is NULL if events were lost. */
typedef void watcher_handler(void *context, const char *path, uint32_t mask);
/* Calls the handler for all that has happened. Does not wait. */
void watcher_drain(struct watcher *watcher, watcher_handler *handler, void *context);
