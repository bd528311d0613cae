#include "guard/git_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/glob.h"
#include "base/listing.h"
#include "base/path.h"
#include "guard/find.h"
#include "guard/git_named.h"

enum {
    LARGEST_POINTER = 1 << 20,
    DEEPEST_MODULE = 64,
};

enum {
    IN_COMMON = 1,
    IN_WORKTREE = 2
};

static const struct {
    const char *name;
    enum guard_role role;
    unsigned where;
} guarded[] = {
    {"config", ROLE_SETTINGS, IN_COMMON},
    {"config.worktree", ROLE_SETTINGS, IN_COMMON | IN_WORKTREE},
    {"hooks", ROLE_HOOK, IN_COMMON},
    {"commondir", ROLE_POINTER, IN_COMMON | IN_WORKTREE},
    {"gitdir", ROLE_POINTER, IN_WORKTREE},
    {"objects/info/alternates", ROLE_POINTER, IN_COMMON},
    {"rebase-merge/git-rebase-todo", ROLE_STEPS, IN_COMMON | IN_WORKTREE},
    {"rebase-merge/strategy", ROLE_STEPS, IN_COMMON | IN_WORKTREE},
    {"sequencer/opts", ROLE_STEPS, IN_COMMON | IN_WORKTREE},
    {"sequencer/todo", ROLE_STEPS, IN_COMMON | IN_WORKTREE},
};

static bool has_entry(const char *directory, const char *name, const char *coming)
{
    AUTO_FREE char *path = path_join(directory, name);
    return (coming != NULL && str_equal(name, coming)) ||
           faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

bool git_is_directory(const char *path, const char *coming)
{
    return has_entry(path, "HEAD", coming) &&
           ((has_entry(path, "objects", coming) && has_entry(path, "refs", coming)) ||
            has_entry(path, "commondir", coming));
}

bool git_is_telling_name(const char *name)
{
    return str_list_has("HEAD,objects,refs,commondir", ',', name);
}

bool git_is_guarded_name(const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(guarded); i++) {
        const char *known = guarded[i].name;
        if (*known == *name && strcspn(known, "/") == length && memcmp(known, name, length) == 0)
            return true;
    }
    return false;
}

char *git_pointer_target(const char *directory, const char *line)
{
    AUTO_FREE char *target = str_copy(*line == '/' ? "/" : directory);
    AUTO_STRLIST struct strlist names = {0};
    strlist_add_split(&names, line, '/');
    bool descended = false;
    vec_each (name, &names) {
        if (str_equal(*name, "..")) {
            if (descended)
                return NULL;
            path_up(target);
        } else if (!str_equal(*name, ".")) {
            AUTO_FREE char *above = target;
            target = path_join(above, *name);
            descended = true;
        }
    }
    return names.count ? str_copy(target) : NULL;
}

/* Where a file in `directory` points, by its real name if that exists. NULL if nowhere. */
static char *follow(const char *directory, const char *name, const char *prefix)
{
    struct error absent;
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_TEXT struct text text = {0};
    if (file_read(AT_FDCWD, path, LARGEST_POINTER, &text, &absent) < 0)
        return NULL;
    while (text.length > 0 && strchr("\r\n", text.data[text.length - 1]) != NULL)
        text_truncate(&text, text.length - 1);
    const char *line = str_after(text_string(&text), prefix);
    if (line == NULL || *line == '\0')
        return NULL;
    AUTO_FREE char *joined = path_join(directory, line);
    char *real = realpath(joined, NULL);
    return real ? real : git_pointer_target(directory, line);
}

static bool is_own(const struct guards *guards, const char *git_dir)
{
    return (guards->own_git_dir != NULL && str_equal(git_dir, guards->own_git_dir)) ||
           (guards->own_common_dir != NULL && str_equal(git_dir, guards->own_common_dir));
}

static void protect_in(struct guards *guards, const char *git_dir, const char *below,
                       unsigned where, bool movable)
{
    for (size_t i = 0; i < COUNT_OF(guarded); i++) {
        if (!(guarded[i].where & where))
            continue;
        struct text glob = {0};
        glob_add_literal(&glob, git_dir);
        text_addf(&glob, "/%s%s", below, guarded[i].name);
        const bool is_alternates = str_after(guarded[i].name, "objects") != NULL;
        vec_push(&guards->patterns,
                 (struct guard_pattern){glob.data, GUARD_PROTECT,
                                        .files_only = guarded[i].role != ROLE_HOOK,
                                        .implied_by = guards->protects_git, .role = guarded[i].role,
                                        .movable = movable || is_alternates});
    }
}

static int add(struct guards *guards, const char *git_dir, const char *work_tree, int depth,
               struct error *error);

/* A submodule's name may have slashes, so its directory may lie deeper. */
static int add_all_in(struct guards *guards, const char *directory, int depth, struct error *error)
{
    AUTO_STRLIST struct strlist links = {0};
    AUTO_STRLIST struct strlist directories = {0};
    struct error absent;
    if (depth > DEEPEST_MODULE)
        return fail(error, "%s: submodules are nested too deeply", directory);
    if (listing_links(directory, &links, &directories, &absent) < 0)
        return 0;
    vec_each (path, &directories) {
        if ((git_is_directory(*path, NULL) ? add(guards, *path, NULL, depth + 1, error)
                                           : add_all_in(guards, *path, depth + 1, error)) < 0)
            return -1;
    }
    return 0;
}

static char *usual_work_tree(const char *git_dir, bool is_linked)
{
    AUTO_FREE char *dot_git = is_linked ? follow(git_dir, "gitdir", "") : str_copy(git_dir);
    return dot_git && str_equal(path_base(dot_git), ".git") ? path_parent(dot_git) : NULL;
}

static bool is_known(const struct guards *guards, const char *git_dir, const char *work_tree)
{
    vec_each (known, &guards->repositories) {
        if (str_equal(known->git_dir, git_dir) &&
            (work_tree == NULL || (known->work_tree && str_equal(known->work_tree, work_tree))))
            return true;
    }
    return false;
}

static int add(struct guards *guards, const char *git_dir, const char *work_tree, int depth,
               struct error *error)
{
    if (is_known(guards, git_dir, work_tree))
        return 0;
    const bool is_first = guards_repository(guards, git_dir) == NULL;
    const bool movable = !is_own(guards, git_dir);
    AUTO_FREE char *common = follow(git_dir, "commondir", "");
    struct repository repository = {str_copy(git_dir), str_copy(common ? common : git_dir),
                                    work_tree ? str_copy(work_tree)
                                              : usual_work_tree(git_dir, common != NULL)};
    if (!has_entry(git_dir, "HEAD", NULL) && !strlist_has(&guards->made, git_dir))
        strlist_add(&guards->made, git_dir);
    AUTO_FREE char *parent = path_parent(git_dir);
    AUTO_FREE char *worktrees = path_join(repository.common_dir, "worktrees");
    if (is_first && !str_equal(parent, worktrees))
        protect_in(guards, git_dir, "", IN_COMMON, movable);
    if (is_first && common == NULL)
        protect_in(guards, git_dir, "worktrees/*/", IN_WORKTREE, true);
    const int named = git_named_guard(guards, &repository, movable, error);
    vec_push(&guards->repositories, repository);
    if (named < 0 || !is_first)
        return named;
    AUTO_FREE char *modules = path_join(git_dir, "modules");
    if ((common ? add(guards, common, NULL, depth + 1, error)
                : add_all_in(guards, worktrees, depth, error)) < 0)
        return -1;
    return add_all_in(guards, modules, depth, error);
}

int git_guard_add(struct guards *guards, const char *git_dir, const char *work_tree,
                  struct error *error)
{
    return add(guards, git_dir, work_tree, 0, error);
}

/* Git goes by a directory's .git, which may be a gitfile or a link. */
static int add_work_tree(struct guards *guards, const char *work_tree, struct error *error)
{
    AUTO_FREE char *dot_git = path_join(work_tree, ".git");
    struct stat status;
    AUTO_FREE char *git_dir = NULL;
    if (lstat(dot_git, &status) < 0 || S_ISDIR(status.st_mode))
        git_dir = str_copy(dot_git);
    else if (stat(dot_git, &status) == 0 && S_ISDIR(status.st_mode))
        git_dir = realpath(dot_git, NULL);
    else
        git_dir = follow(work_tree, ".git", "gitdir: ");
    return git_dir ? add(guards, git_dir, work_tree, 0, error) : 0;
}

static int add_match(struct guards *guards, const char *path, struct error *error)
{
    AUTO_FREE char *directory = path_parent(path);
    if (str_equal(path_base(path), ".git"))
        return add_work_tree(guards, directory, error);
    if (str_equal(path_base(path), "HEAD") && git_is_directory(directory, NULL))
        return add(guards, directory, NULL, 0, error);
    return 0;
}

static void keep_existing(struct strlist *paths)
{
    struct strlist kept = {0};
    vec_each (path, paths) {
        if (access(*path, F_OK) == 0)
            strlist_add(&kept, *path);
    }
    strlist_free(paths);
    *paths = kept;
}

int git_guard_all(struct guards *guards, struct error *error)
{
    struct error later;
    keep_existing(&guards->noticed);
    keep_existing(&guards->made);
    int result = git_named_guard_users(guards, error);
    /* The workspace's is guarded before it exists, so that a link cannot take its place. */
    result |= add_work_tree(guards, guards->project, result < 0 ? &later : error);
    vec_each (tree, &guards->trees) {
        vec_each (match, &tree->matches)
            result |= add_match(guards, *match, result < 0 ? &later : error);
    }
    vec_each (git_dir, &guards->noticed)
        result |= add(guards, *git_dir, NULL, 0, result < 0 ? &later : error);
    return result;
}

void git_guard_forget(struct guards *guards)
{
    vec_each (repository, &guards->repositories) {
        free(repository->git_dir);
        free(repository->common_dir);
        free(repository->work_tree);
    }
    guards->repositories.count = 0;
    strlist_free(&guards->user_hooks);
    strlist_free(&guards->user_programs);
}
