/* Chooses the host's directories in which something guarded could turn up. */
#include <sys/stat.h>

#include "base/glob.h"
#include "base/path.h"
#include "ns/host_file.h"
#include "ns/warden.h"

/* Watches the directories in which one of the user's patterns could match, nearest first. */
static void watch_pattern(struct watcher *watcher, const struct guard_pattern *pattern, size_t most)
{
    AUTO_STRLIST struct strlist directories = {0};
    strlist_adopt(&directories, glob_directory(pattern->glob));
    while (host_type(directories.items[0]) == 0 && path_up(directories.items[0]))
        continue;
    for (size_t i = 0; i < directories.count && i < most; i++) {
        watcher_add(watcher, directories.items[i], false);
        AUTO_STRLIST struct strlist links = {0};
        AUTO_STRLIST struct strlist below = {0};
        struct error unreadable;
        /* What is protected gets its cover when the command tries to write it. */
        if (pattern->kind != GUARD_HIDE ||
            listing_links(directories.items[i], &links, &below, &unreadable) < 0)
            continue;
        vec_each (directory, &below) {
            const enum glob_relation relation = glob_relate(pattern->glob, *directory);
            if (relation == GLOB_ABOVE || (relation != GLOB_UNRELATED && pattern->files_only))
                strlist_add(&directories, *directory);
        }
    }
}

void warden_watch(struct warden *warden, size_t most)
{
    const struct guards *guards = &warden->view->guards;
    vec_each (repository, &guards->repositories) {
        if (mount_is_hosts(mounts_find(&warden->view->plan->mounts, repository->git_dir)))
            watcher_add(&warden->watcher, repository->git_dir, true);
    }
    vec_each (cover, &warden->standins.covers.list) {
        AUTO_FREE char *parent = path_parent((*cover)->path);
        watcher_add(&warden->watcher, parent, (*cover)->kind == COVER_PROTECTED);
        if ((*cover)->kind == COVER_PROTECTED && S_ISDIR((*cover)->type))
            watcher_add(&warden->watcher, (*cover)->path, true);
    }
    vec_each (pattern, &guards->patterns) {
        if (pattern->rule != NULL && !rule_is_built_in(pattern->rule))
            watch_pattern(&warden->watcher, pattern, most);
    }
    vec_each (tree, &guards->trees) {
        for (size_t i = 0; i < tree->directories.count && i < most / guards->trees.count; i++) {
            const char *directory = tree->directories.items[i];
            watcher_add(&warden->watcher, directory,
                        covers_find(&warden->standins.covers, directory) != NULL);
        }
    }
}

void warden_note_own(struct warden *warden, const char *path)
{
    struct strlist *own = &warden->view->guards.own_secrets;
    if (!strlist_has(own, path))
        strlist_add(own, path);
    /* The host may replace the file, and its directory may be new or moved since the search. */
    AUTO_FREE char *parent = path_parent(path);
    if (own->count <= WARDEN_MOST_WATCHES)
        watcher_add(&warden->watcher, parent, false);
}
