#include "policy/git.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"

enum {
    LARGEST_FILE = 4 << 20,
    DEEPEST_MODULE = 32
};

static bool is_absent(int code)
{
    return code == ENOENT || code == ENOTDIR;
}

/* A missing file reads as an empty one. */
static int read_in(const char *directory, const char *name, struct text *text, struct error *error)
{
    AUTO_FREE char *path = path_join(directory, name);
    if (file_read(AT_FDCWD, path, LARGEST_FILE, text, error) < 0 && !is_absent(error->code))
        return -1;
    text_add(text, "");
    return 0;
}

static bool has_entry(const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    return access(path, F_OK) == 0;
}

static bool leads_to(const char *directory, const char *path, const char *expected)
{
    AUTO_FREE char *joined = path_join(directory, path);
    AUTO_FREE char *real = *path ? realpath(joined, NULL) : NULL;
    return real != NULL && str_equal(real, expected);
}

/* The settings of one configuration file that name other files. */
struct pointers {
    struct strlist work_trees;
    struct strlist hooks;
    struct strlist includes;
};

static void pointers_free(struct pointers *pointers)
{
    strlist_free(&pointers->work_trees);
    strlist_free(&pointers->hooks);
    strlist_free(&pointers->includes);
}

static void on_setting(void *context, const struct git_setting *setting)
{
    struct pointers *pointers = context;
    struct strlist *list = NULL;
    if (str_equal(setting->section, "core") && str_equal(setting->key, "worktree"))
        list = &pointers->work_trees;
    else if (str_equal(setting->section, "core") && str_equal(setting->key, "hookspath"))
        list = &pointers->hooks;
    else if (str_after(setting->section, "include") && str_equal(setting->key, "path"))
        list = &pointers->includes;
    if (list == NULL || *setting->value == '\0')
        return;
    AUTO_FREE char *home = str_after(setting->value, "~/") ? dirs_home() : NULL;
    strlist_adopt(list, home ? path_join(home, setting->value + 2) : str_copy(setting->value));
}

static int read_pointers(const char *git_dir, struct pointers *pointers, struct error *error)
{
    AUTO_TEXT struct text config = {0};
    if (read_in(git_dir, "config", &config, error) < 0)
        return -1;
    git_config_each(config.data, on_setting, pointers);
    return 0;
}

/* The common directory of `git_dir`, if that is a worktree's or submodule's of this work tree. */
static char *common_dir_of(const char *git_dir, const char *work_tree, const char *dot_git)
{
    struct error ignored;
    AUTO_FREE char *common = str_copy(git_dir);
    AUTO_TEXT struct text back = {0};
    if (path_up(common) && str_equal(path_base(common), "worktrees") && path_up(common) &&
        read_in(git_dir, "gitdir", &back, &ignored) == 0 &&
        leads_to(git_dir, str_trim(back.data), dot_git))
        return has_entry(common, "HEAD") && has_entry(common, "objects") ? str_copy(common) : NULL;

    __attribute__((cleanup(pointers_free))) struct pointers pointers = {0};
    if (read_pointers(git_dir, &pointers, &ignored) == 0 && pointers.work_trees.count == 1 &&
        leads_to(git_dir, pointers.work_trees.items[0], work_tree) && has_entry(git_dir, "objects"))
        return str_copy(git_dir);
    return NULL;
}

int git_locate(const char *work_tree, char **git_dir, char **common_dir, struct error *error)
{
    *git_dir = *common_dir = NULL;
    AUTO_FREE char *dot_git = path_join(work_tree, ".git");
    struct stat status;
    if (lstat(dot_git, &status) < 0)
        return errno == ENOENT ? 0 : fail_errno(error, "cannot look at %s", dot_git);

    AUTO_TEXT struct text pointer = {0};
    AUTO_FREE char *real = NULL;
    if (S_ISREG(status.st_mode)) {
        if (read_in(work_tree, ".git", &pointer, error) < 0)
            return -1;
        const char *named = str_after(str_trim(pointer.data), "gitdir: ");
        AUTO_FREE char *joined = named ? path_join(work_tree, named) : NULL;
        real = joined ? realpath(joined, NULL) : NULL;
    } else {
        real = S_ISDIR(status.st_mode) ? str_copy(dot_git) : realpath(dot_git, NULL);
    }
    if (real == NULL)
        return 0;
    *common_dir =
        path_below(real, work_tree) ? str_copy(real) : common_dir_of(real, work_tree, dot_git);
    *git_dir = *common_dir ? str_copy(real) : NULL;
    return 0;
}

static void add_each(struct strlist *paths, const char *directory, const char *names)
{
    AUTO_STRLIST struct strlist list = {0};
    strlist_add_split(&list, names, ',');
    vec_each (name, &list)
        strlist_adopt(paths, path_join(directory, *name));
}

static int list_in(const char *directory, const char *name, struct strlist *paths,
                   struct error *error)
{
    AUTO_FREE char *parent = path_join(directory, name);
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(AT_FDCWD, parent, &names, error) < 0)
        return is_absent(error->code) ? 0 : -1;
    vec_each (entry, &names)
        strlist_adopt(paths, path_join(parent, *entry));
    return 0;
}

static int add_repository(const char *work_tree, const char *git_dir, int depth,
                          struct strlist *paths, struct error *error);

/* A submodule's name may have slashes, so its directory may lie deeper. */
static int add_modules(const char *directory, const char *name, int depth, struct strlist *paths,
                       struct error *error)
{
    AUTO_STRLIST struct strlist modules = {0};
    if (depth > DEEPEST_MODULE)
        return fail(error, "%s: submodules are nested too deeply", directory);
    if (list_in(directory, name, &modules, error) < 0)
        return -1;
    vec_each (module, &modules) {
        struct stat status;
        if (lstat(*module, &status) < 0)
            return fail_errno(error, "cannot look at %s", *module);
        if (!S_ISDIR(status.st_mode))
            continue;
        bool repository = has_entry(*module, "HEAD") || has_entry(*module, "config");
        if ((repository ? add_repository(NULL, *module, depth + 1, paths, error)
                        : add_modules(*module, "", depth + 1, paths, error)) < 0)
            return -1;
    }
    return 0;
}

static int add_repository(const char *work_tree, const char *git_dir, int depth,
                          struct strlist *paths, struct error *error)
{
    __attribute__((cleanup(pointers_free))) struct pointers pointers = {0};
    AUTO_STRLIST struct strlist worktrees = {0};
    if (read_pointers(git_dir, &pointers, error) < 0 ||
        list_in(git_dir, "worktrees", &worktrees, error) < 0)
        return -1;
    add_each(paths, git_dir, "config,config.worktree,hooks,commondir");
    vec_each (worktree, &worktrees)
        add_each(paths, *worktree, "config.worktree,commondir,gitdir");
    vec_each (include, &pointers.includes)
        strlist_adopt(paths, path_join(git_dir, *include));

    AUTO_FREE char *module_tree = NULL;
    if (work_tree == NULL && pointers.work_trees.count > 0) {
        work_tree = module_tree = path_join(git_dir, pointers.work_trees.items[0]);
        add_each(paths, module_tree, ".git");
    }
    vec_each (hooks, &pointers.hooks)
        strlist_adopt(paths, path_join(work_tree ? work_tree : git_dir, *hooks));
    return add_modules(git_dir, "modules", depth, paths, error);
}

int git_sensitive_paths(const char *work_tree, const char *common_dir, struct strlist *paths,
                        struct error *error)
{
    /* With .git spoilt, a HEAD would make git take the work tree itself for the repository. */
    add_each(paths, work_tree, "HEAD");
    AUTO_FREE char *dot_git = path_join(work_tree, ".git");
    return add_repository(work_tree, common_dir ? common_dir : dot_git, 0, paths, error);
}
