/* An index from a copy describes the copy's files. This makes it describe the host's. */
#include <fcntl.h>
#include <string.h>

#include "base/path.h"
#include "changes/apply.h"
#include "git/history.h"

struct work_tree {
    struct judge *judge;
    int fd;
};

/* A file with the entry's own inode is no copy, and git must go on noticing a change to it. */
static bool restate(void *context, const struct git_query *entry, struct stat *status)
{
    const struct work_tree *tree = context;
    return *entry->name != '/' && strstr(entry->name, "../") == NULL &&
           fstatat(tree->fd, entry->name, status, AT_SYMLINK_NOFOLLOW) == 0 &&
           entry->inode != (uint32_t)status->st_ino && git_entry_fits(entry, status);
}

static int connect_history(void *context)
{
    const struct work_tree *tree = context;
    return judge_history(tree->judge);
}

static int restat_index(void *context, struct change *change, const char *path, struct error *error)
{
    (void)error;
    const struct workspace *workspace = context;
    if (change->content == NULL || change->content->digest == 0 || change->refusal != REFUSAL_NONE)
        return 0;
    AUTO_FREE char *git_dir = path_join(workspace->path, path);
    path_up(git_dir);
    vec_each (repository, &workspace->guards->repositories) {
        if (repository->work_tree == NULL || !str_equal(repository->git_dir, git_dir))
            continue;
        AUTO_CLOSE int fd = open(repository->work_tree, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0)
            history_restat(git_dir, restate, connect_history,
                           &(struct work_tree){workspace->judge, fd});
    }
    return 0;
}

void indexes_restat(const struct application *job)
{
    tree_walk(job->tree, restat_index, (void *)job->workspace, NULL);
}
