/* Tells git's index which of a stand-in and the host's file to expect, where the two are alike. */
#include <fcntl.h>
#include <stdlib.h>

#include "base/path.h"
#include "git/history.h"
#include "ns/host_file.h"
#include "ns/standin.h"

struct twin {
    /* Git's name for it. */
    char *name;
    struct stat from;
    struct stat to;
};

struct twins {
    struct judge *judge;
    VEC(struct twin) list;
};

static bool restate(void *context, const struct git_query *entry, struct stat *status)
{
    const struct twins *twins = context;
    vec_each (twin, &twins->list) {
        if (str_equal(twin->name, entry->name) && git_entry_fits(entry, &twin->from)) {
            *status = twin->to;
            return true;
        }
    }
    return false;
}

static int connect_history(void *context)
{
    const struct twins *twins = context;
    return judge_history(twins->judge);
}

/* The status is taken before the content, so a change in between makes the entry stale. */
static bool are_alike(int store, const struct cover *cover, const char *name, const char *path,
                      struct stat *inside, struct stat *outside)
{
    const int directory = *name ? cover->fd : store;
    const char *shown = *name ? name : cover->source;
    if (fstatat(directory, shown, inside, AT_SYMLINK_NOFOLLOW) < 0 || lstat(path, outside) < 0)
        return false;
    AUTO_VERSION struct version made = version_read(directory, shown);
    AUTO_VERSION struct version host = version_read(AT_FDCWD, path);
    return (S_ISREG(host.mode) || S_ISLNK(host.mode)) && version_equal(&made, &host);
}

static void add_twins(struct twins *twins, int store, const struct cover *cover,
                      const char *work_tree, bool for_host)
{
    vec_each (file, &cover->files) {
        AUTO_FREE char *path = path_join(cover->path, file->name);
        struct stat inside, outside;
        if (are_alike(store, cover, file->name, path, &inside, &outside))
            vec_push(&twins->list,
                     (struct twin){str_copy(path_below(path, work_tree)),
                                   for_host ? inside : outside, for_host ? outside : inside});
    }
}

void standins_restat(struct standins *standins, bool for_host)
{
    if (standins->covers.list.count == 0)
        return;
    vec_each (repository, &standins->judge.guards->repositories) {
        struct twins twins = {&standins->judge};
        vec_each (cover, &standins->covers.list) {
            const char *path = (*cover)->path;
            if ((*cover)->kind == COVER_PROTECTED && (*cover)->source != NULL &&
                repository->work_tree != NULL && path_below(path, repository->work_tree) &&
                !path_below(path, repository->common_dir))
                add_twins(&twins, standins->covers.view->store, *cover, repository->work_tree,
                          for_host);
        }
        if (twins.list.count > 0)
            history_restat(repository->git_dir, restate, connect_history, &twins);
        vec_each (twin, &twins.list)
            free(twin->name);
        free(twins.list.items);
    }
}
