#include "ns/watcher.h"

#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/path.h"

enum {
    /* A host that makes files without a pause must not keep the command's calls waiting. */
    MOST_READS = 64
};

static int by_id(const void *a, const void *b)
{
    return ((const struct watched *)a)->id - ((const struct watched *)b)->id;
}

static struct watched *find(const struct watcher *watcher, int id)
{
    if (watcher->directories.count == 0)
        return NULL;
    return bsearch(&(struct watched){id}, watcher->directories.items, watcher->directories.count,
                   sizeof(struct watched), by_id);
}

void watcher_add(struct watcher *watcher, const char *directory, bool contents)
{
    if (watcher->fd < 0 && (watcher->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) < 0)
        return;
    const uint32_t mask = IN_CREATE | IN_MOVED_TO | IN_ONLYDIR | IN_DONT_FOLLOW | IN_MASK_ADD |
                          (contents ? IN_CLOSE_WRITE | IN_DELETE | IN_MOVED_FROM : 0);
    const int id = inotify_add_watch(watcher->fd, directory, mask);
    struct watched *known = find(watcher, id);
    if (known != NULL) {
        free(known->path);
        known->path = str_copy(directory);
    } else if (id >= 0) {
        vec_push(&watcher->directories, (struct watched){id, str_copy(directory)});
    }
}

void watcher_drain(struct watcher *watcher, watcher_handler *handler, void *context)
{
    _Alignas(struct inotify_event) char block[16384];
    ssize_t length;
    for (int reads = 0;
         watcher->fd >= 0 && (length = read(watcher->fd, block, sizeof(block))) > 0;) {
        for (ssize_t at = 0; at < length;) {
            const struct inotify_event *event = (const void *)(block + at);
            at += (ssize_t)(sizeof(*event) + event->len);
            const struct watched *directory = event->len ? find(watcher, event->wd) : NULL;
            AUTO_FREE char *path = directory ? path_join(directory->path, event->name) : NULL;
            if (path != NULL || (event->mask & IN_Q_OVERFLOW))
                handler(context, path, event->mask);
        }
        if (++reads == MOST_READS)
            handler(context, NULL, IN_Q_OVERFLOW);
        if (reads == MOST_READS || (size_t)length < sizeof(block) / 2)
            break;
    }
}
