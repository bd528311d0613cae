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

static void ask_git(const struct places *places, struct git_query *queries, size_t count)
{
    struct error ignored;
    struct format format = {.hash_size = 20};
    AUTO_FREE char *path = path_join(places->git_common_dir, "config");
    AUTO_TEXT struct text config = {0};
    if (file_read(AT_FDCWD, path, 4 << 20, &config, &ignored) == 0)
        git_config_each(config.data, on_setting, &format);
    ask_file(places->git_dir, "index", format.hash_size, queries, count);

    AUTO_STRLIST struct strlist names = {0};
    if (!format.split || directory_list(AT_FDCWD, places->git_dir, &names, &ignored) < 0)
        return;
    vec_each (name, &names) {
        if (str_after(*name, "sharedindex."))
            ask_file(places->git_dir, *name, format.hash_size, queries, count);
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

int tracked_mark(struct guards *guards, struct policy *policy, struct error *error)
{
    bool hides = false;
    vec_each (guard, &guards->found)
        hides |= guard->kind == GUARD_HIDE;
    struct error no_workspace;
    if (!hides || places_workspace(policy, &no_workspace) == NULL)
        return 0;
    if (places_git(policy, error) < 0)
        return -1;

    const size_t count = guards->found.count;
    AUTO_FREE struct git_query *queries = mem_alloc(count * sizeof(*queries));
    for (size_t i = 0; i < count; i++) {
        const struct guard *guard = &guards->found.items[i];
        const char *name = path_below(guard->path, policy->places.workspace);
        queries[i].name = name && guard->kind == GUARD_HIDE ? name : "";
    }
    if (policy->places.git_dir != NULL)
        ask_git(&policy->places, queries, count);

    AUTO_FREE char *marks = NULL;
    for (size_t i = 0; i < count; i++) {
        struct guard *guard = &guards->found.items[i];
        guard->tracked = queries[i].tracked && *queries[i].name != '\0';
        if (!guard->untracked_only || *queries[i].name == '\0')
            continue;
        if (marks == NULL && (marks = dirs_cache("untracked", error)) == NULL)
            return -1;
        if (settle(guard, &queries[i], marks, error) < 0)
            return -1;
    }
    return 0;
}
