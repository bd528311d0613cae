#include "git/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"
#include "base/units.h"

enum {
    LARGEST_FILE = 4 << 20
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

static bool is_own(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid == geteuid();
}

static bool is_repository(const char *git_dir, const char *common_dir)
{
    return has_entry(git_dir, "HEAD") && has_entry(common_dir, "objects") &&
           has_entry(common_dir, "refs");
}

/* What a repository's configuration says of its work tree. */
struct tenancy {
    bool not_bare;
    char *work_tree;
};

static void on_core_setting(void *context, const struct git_setting *setting)
{
    struct tenancy *tenancy = context;
    struct error ignored;
    bool bare = true;
    if (!str_equal(setting->section, "core"))
        return;
    if (str_equal(setting->key, "bare"))
        tenancy->not_bare = parse_switch(setting->value, &bare, &ignored) == 0 && !bare;
    if (str_equal(setting->key, "worktree")) {
        free(tenancy->work_tree);
        tenancy->work_tree = str_copy(setting->value);
    }
}

/*
 * A separate git directory does not point back, so it is known by what it is not. Any other
 * repository is bare, is or lies in a .git, or names its own work tree.
 */
static bool is_separate(const char *git_dir, const char *work_tree)
{
    return !str_list_has(git_dir, '/', ".git") && !path_below(work_tree, git_dir) &&
           !has_entry(git_dir, "commondir") && !has_entry(git_dir, ".git") && is_own(git_dir);
}

/* The common directory of `git_dir`, which lies outside the work tree, if it is this one's. */
static char *common_dir_of(const char *git_dir, const char *work_tree, const char *dot_git)
{
    struct error ignored;
    AUTO_FREE char *common = str_copy(git_dir);
    AUTO_TEXT struct text back = {0};
    if (path_up(common) && str_equal(path_base(common), "worktrees") && path_up(common) &&
        read_in(git_dir, "gitdir", &back, &ignored) == 0 &&
        leads_to(git_dir, str_trim(back.data), dot_git))
        return has_entry(common, "HEAD") && has_entry(common, "objects") ? str_copy(common) : NULL;

    /* A sparse checkout moves core.worktree to the second file. */
    static const char *const files[] = {"config", "config.worktree"};
    struct tenancy tenancy = {0};
    bool valid = is_repository(git_dir, git_dir);
    for (size_t i = 0; valid && i < COUNT_OF(files); i++) {
        AUTO_TEXT struct text config = {0};
        valid = read_in(git_dir, files[i], &config, &ignored) == 0;
        git_config_each(text_string(&config), on_core_setting, &tenancy);
    }
    AUTO_FREE char *named = tenancy.work_tree;
    const bool belongs = named ? leads_to(git_dir, named, work_tree)
                               : tenancy.not_bare && is_separate(git_dir, work_tree);
    return valid && belongs ? str_copy(git_dir) : NULL;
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

/* As in git, the entries after an empty one are taken to have no links in them. */
static bool is_ceiling(const char *directory)
{
    bool resolve = true;
    for (const char *next = getenv("GIT_CEILING_DIRECTORIES"); next != NULL && *next != '\0';) {
        const size_t length = strcspn(next, ":");
        AUTO_FREE char *entry = str_copy_n(next, length);
        next += length + (next[length] == ':');
        resolve &= length > 0;
        if (length > 1 && entry[length - 1] == '/')
            entry[length - 1] = '\0';
        AUTO_FREE char *real = resolve && *entry == '/' ? realpath(entry, NULL) : NULL;
        if (str_equal(real ? real : entry, directory))
            return true;
    }
    return false;
}

static bool is_own_work_tree(const char *top, const char *dot_git)
{
    struct error ignored;
    AUTO_FREE char *git_dir = NULL;
    AUTO_FREE char *common_dir = NULL;
    return is_own(top) && is_own(dot_git) &&
           git_locate(top, &git_dir, &common_dir, &ignored) == 0 && git_dir != NULL &&
           is_own(git_dir) && is_repository(git_dir, common_dir);
}

char *git_work_tree_above(const char *directory, bool across_file_systems)
{
    struct error ignored;
    const char *wish = getenv("GIT_DISCOVERY_ACROSS_FILESYSTEM");
    bool wished = false;
    across_file_systems |= wish != NULL && parse_switch(wish, &wished, &ignored) == 0 && wished;

    AUTO_FREE char *top = str_copy(directory);
    struct stat start;
    struct stat status;
    if (stat(directory, &start) < 0)
        return NULL;
    do {
        AUTO_FREE char *dot_git = path_join(top, ".git");
        if (lstat(dot_git, &status) == 0)
            return !str_equal(top, directory) && is_own_work_tree(top, dot_git) ? str_copy(top)
                                                                                : NULL;
    } while (path_up(top) && !is_ceiling(top) &&
             (across_file_systems || (stat(top, &status) == 0 && status.st_dev == start.st_dev)));
    return NULL;
}
