#include "policy/tracked.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"
#include "policy/git.h"
#include "policy/git_index.h"
#include "policy/places.h"

struct format {
    size_t hash_size;
    bool split;
};

static void on_setting(void *context, const struct git_setting *setting)
{
    struct format *format = context;
    if (str_equal(setting->key, "objectformat") && str_equal(setting->value, "sha256"))
        format->hash_size = 32;
    format->split |= str_equal(setting->key, "splitindex");
}

/* An index that is missing or cannot be understood tracks nothing, so everything stays hidden. */
static void ask_file(const char *directory, const char *name, size_t hash_size,
                     struct git_query *queries, size_t count)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    void *index = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (index == MAP_FAILED)
        return;
    git_index_query(index, (size_t)status.st_size, hash_size, queries, count);
    munmap(index, (size_t)status.st_size);
}

static void ask_git(const char *git_dir, const char *common_dir, struct git_query *queries,
                    size_t count)
{
    struct error ignored;
    struct format format = {.hash_size = 20};
    AUTO_FREE char *path = path_join(common_dir, "config");
    AUTO_TEXT struct text config = {0};
    if (file_read(AT_FDCWD, path, 4 << 20, &config, &ignored) == 0)
        git_config_each(config.data, on_setting, &format);
    ask_file(git_dir, "index", format.hash_size, queries, count);

    AUTO_STRLIST struct strlist names = {0};
    if (!format.split || directory_list(AT_FDCWD, git_dir, &names, &ignored) < 0)
        return;
    vec_each (name, &names) {
        if (str_after(*name, "sharedindex."))
            ask_file(git_dir, *name, format.hash_size, queries, count);
    }
}

static bool git_saw_it(const char *path, const struct git_query *query)
{
    struct stat status;
    return stat(path, &status) == 0 && (uint32_t)status.st_ino == query->inode &&
           (uint32_t)status.st_ctim.tv_sec == query->ctime_seconds &&
           (uint32_t)status.st_ctim.tv_nsec == query->ctime_nanoseconds;
}

/* Keeps a mark for each file that is hidden as untracked, where no command can reach. */
static int settle(struct guard *guard, const struct git_query *query, const char *marks,
                  struct error *error)
{
    AUTO_FREE char *mark =
        str_format("%s/%016" PRIx64, marks, hash_bytes(guard->path, strlen(guard->path)));
    bool marked = access(mark, F_OK) == 0 || errno != ENOENT;
    guard->tracked = query->tracked && (!marked || git_saw_it(guard->path, query));
    if (guard->tracked && marked)
        unlink(mark);
    if (!guard->tracked && !marked)
        return file_replace(AT_FDCWD, mark, guard->path, strlen(guard->path), error);
    return 0;
}

/* The length of the innermost work tree's path, such as a submodule's, within the workspace. */
static size_t work_tree_length(const char *path, const char *workspace)
{
    AUTO_FREE char *directory = str_copy(path);
    while (path_up(directory) && strlen(directory) > strlen(workspace)) {
        AUTO_FREE char *dot_git = path_join(directory, ".git");
        if (access(dot_git, F_OK) == 0)
            return strlen(directory);
    }
    return strlen(workspace);
}

/* Settles all the guards of one work tree. Those of others are left in `pending`. */
static int mark_work_tree(struct guard **pending, size_t *count, struct error *error)
{
    const size_t start = pending[0]->name_start;
    AUTO_FREE char *work_tree = str_copy_n(pending[0]->path, start - 1);
    AUTO_FREE char *git_dir = NULL;
    AUTO_FREE char *common_dir = NULL;
    if (git_locate(work_tree, &git_dir, &common_dir, error) < 0)
        return -1;

    AUTO_FREE struct guard **own = mem_resize(NULL, *count, sizeof(void *));
    AUTO_FREE struct git_query *queries = mem_alloc(*count * sizeof(*queries));
    size_t asked = 0;
    size_t left = 0;
    for (size_t i = 0; i < *count; i++) {
        if (pending[i]->name_start != start || !path_below(pending[i]->path, work_tree)) {
            pending[left++] = pending[i];
            continue;
        }
        own[asked] = pending[i];
        queries[asked++].name = pending[i]->path + start;
    }
    *count = left;
    if (git_dir != NULL)
        ask_git(git_dir, common_dir, queries, asked);

    AUTO_FREE char *marks = NULL;
    for (size_t i = 0; i < asked; i++) {
        own[i]->repository = common_dir ? str_copy(common_dir) : NULL;
        own[i]->tracked = queries[i].tracked;
        if (own[i]->untracked_only &&
            ((marks == NULL && (marks = dirs_cache("untracked", error)) == NULL) ||
             settle(own[i], &queries[i], marks, error) < 0))
            return -1;
    }
    return 0;
}

int tracked_mark(struct guards *guards, struct policy *policy, struct error *error)
{
    AUTO_FREE struct guard **pending = mem_resize(NULL, guards->found.count, sizeof(void *));
    size_t count = 0;
    vec_each (guard, &guards->found) {
        struct error none;
        const char *workspace = guard->kind == GUARD_HIDE ? places_workspace(policy, &none) : NULL;
        const char *name = workspace ? path_below(guard->path, workspace) : NULL;
        if (name == NULL || *name == '\0' || str_equal(workspace, "/"))
            continue;
        guard->name_start = work_tree_length(guard->path, workspace) + 1;
        pending[count++] = guard;
    }
    while (count > 0) {
        if (mark_work_tree(pending, &count, error) < 0)
            return -1;
    }
    return 0;
}
