#include "guard/tracked.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"
#include "git/index.h"
#include "git/layout.h"

#define HIDDEN_ATTRIBUTE "user.cordon.hidden"

enum {
    LARGEST_INDEX = 1 << 30,
    /* Names such as .env sort first, so the start of a large index often settles them. */
    FIRST_READ = 32 << 10,
};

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

/* Gives false if a start is not enough. It is then called again, with all of the index. */
typedef bool index_reader(void *context, const void *index, size_t length, size_t hash_size);

/* An index that is missing or cannot be understood tracks nothing, so everything stays hidden. */
static void read_index_file(const char *directory, const char *name, size_t hash_size,
                            index_reader *reader, void *context)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_size > LARGEST_INDEX)
        return;
    /* It is read and not mapped, since a running command could cut it short. */
    AUTO_FREE char *index = NULL;
    const size_t size = (size_t)status.st_size;
    for (size_t length = 0; length < size;) {
        const size_t wanted = length == 0 ? MIN(size, FIRST_READ) : size;
        index = mem_resize(index, wanted, 1);
        const ssize_t more = read(fd, index + length, wanted - length);
        if (more <= 0)
            return;
        length += (size_t)more;
        if (reader(context, index, length, hash_size))
            return;
    }
}

static void read_index(const char *git_dir, const char *common_dir, index_reader *reader,
                       void *context)
{
    struct error ignored;
    struct format format = {.hash_size = 20};
    AUTO_FREE char *path = path_join(common_dir, "config");
    AUTO_TEXT struct text config = {0};
    if (file_read(AT_FDCWD, path, 4 << 20, &config, &ignored) == 0)
        git_config_each(config.data, on_setting, &format);
    read_index_file(git_dir, "index", format.hash_size, reader, context);

    AUTO_STRLIST struct strlist names = {0};
    if (!format.split || directory_list(AT_FDCWD, git_dir, &names, &ignored) < 0)
        return;
    vec_each (name, &names) {
        if (str_after(*name, "sharedindex."))
            read_index_file(git_dir, *name, format.hash_size, reader, context);
    }
}

static bool list_directories(void *names, const void *index, size_t length, size_t hash_size)
{
    git_index_directories(index, length, hash_size, names);
    return false;
}

void tracked_directories(const char *work_tree, struct strlist *paths)
{
    struct error ignored;
    AUTO_FREE char *git_dir = NULL;
    AUTO_FREE char *common_dir = NULL;
    AUTO_STRLIST struct strlist names = {0};
    if (git_locate(work_tree, &git_dir, &common_dir, &ignored) == 0 && git_dir != NULL)
        read_index(git_dir, common_dir, list_directories, &names);
    vec_each (name, &names)
        strlist_adopt(paths, path_join(work_tree, *name));
}

struct questions {
    struct git_query *queries;
    size_t count;
};

static bool ask(void *context, const void *index, size_t length, size_t hash_size)
{
    const struct questions *questions = context;
    return git_index_query(index, length, hash_size, questions->queries, questions->count);
}

static bool git_saw_it(const struct stat *status, const struct git_query *query)
{
    return (uint32_t)status->st_ino == query->inode && (uint32_t)status->st_size == query->size &&
           (uint32_t)status->st_ctim.tv_sec == query->ctime_seconds &&
           (uint32_t)status->st_ctim.tv_nsec == query->ctime_nanoseconds &&
           (uint32_t)status->st_mtim.tv_sec == query->mtime_seconds &&
           (uint32_t)status->st_mtim.tv_nsec == query->mtime_nanoseconds;
}

/*
 * A file that is hidden as untracked gets two marks that no command can reach: an attribute, which
 * moves with it, and a file in `marks`, which outlasts an editor that replaces it. Without either,
 * an index that has it as empty still tells that git was shown the cover.
 */
static int settle(struct guard *guard, const struct git_query *query, const char *marks,
                  bool is_first, bool is_doubted, struct error *error)
{
    AUTO_FREE char *mark =
        str_format("%s/%016" PRIx64, marks, hash_bytes(guard->path, strlen(guard->path)));
    const bool has_mark = access(mark, F_OK) == 0 || errno != ENOENT;
    const bool has_attribute = lgetxattr(guard->path, HIDDEN_ATTRIBUTE, NULL, 0) >= 0;
    const bool may_mark = is_first || is_doubted;
    const bool doubted = is_doubted || has_mark || has_attribute || query->is_empty;
    struct stat status;
    guard->tracked = query->tracked &&
                     (!doubted || (stat(guard->path, &status) == 0 && git_saw_it(&status, query)));
    if (guard->tracked && has_mark)
        unlink(mark);
    if (guard->tracked && has_attribute)
        lremovexattr(guard->path, HIDDEN_ATTRIBUTE);
    if (!guard->tracked && may_mark && !has_attribute)
        lsetxattr(guard->path, HIDDEN_ATTRIBUTE, "", 0, 0);
    if (!guard->tracked && may_mark && !has_mark)
        return file_replace(AT_FDCWD, mark, guard->path, strlen(guard->path), error);
    return 0;
}

/* The length of the innermost work tree's path, such as a submodule's, within the project. */
static size_t work_tree_length(const char *path, const char *project)
{
    AUTO_FREE char *directory = str_copy(path);
    while (path_up(directory) && strlen(directory) > strlen(project)) {
        AUTO_FREE char *dot_git = path_join(directory, ".git");
        if (access(dot_git, F_OK) == 0)
            return strlen(directory);
    }
    return strlen(project);
}

/* Settles all the guards of one work tree. Those of others are left in `pending`. */
static int mark_work_tree(struct guards *guards, bool is_first, struct guard **pending,
                          size_t *count, struct error *error)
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
        read_index(git_dir, common_dir, ask, &(struct questions){queries, asked});

    AUTO_FREE char *marks = NULL;
    for (size_t i = 0; i < asked; i++) {
        own[i]->repository = common_dir ? str_copy(common_dir) : NULL;
        own[i]->tracked = queries[i].tracked;
        if (own[i]->untracked_only &&
            ((marks == NULL && (marks = dirs_cache("untracked", error)) == NULL) ||
             settle(own[i], &queries[i], marks, is_first,
                    strlist_has(&guards->doubted, own[i]->path), error) < 0))
            return -1;
        if (own[i]->untracked_only && own[i]->tracked)
            strlist_add(&guards->cleared, own[i]->path);
    }
    return 0;
}

int tracked_mark(struct guards *guards, bool is_first, struct error *error)
{
    const char *project = guards->project;
    AUTO_FREE struct guard **pending = mem_resize(NULL, guards->found.count, sizeof(void *));
    size_t count = 0;
    vec_each (guard, &guards->found) {
        const char *name =
            guard->kind == GUARD_HIDE && project != NULL ? path_below(guard->path, project) : NULL;
        if (name == NULL || *name == '\0' || str_equal(project, "/"))
            continue;
        guard->name_start = work_tree_length(guard->path, project) + 1;
        pending[count++] = guard;
    }
    while (count > 0) {
        if (mark_work_tree(guards, is_first, pending, &count, error) < 0)
            return -1;
    }
    return 0;
}
