#include "changes/repositories.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "changes/protected.h"
#include "guard/find.h"
#include "guard/git_guard.h"

enum {
    /* Each one makes every later path slower to judge. */
    MOST_REPOSITORIES = 1000
};

struct search {
    const struct workspace *workspace;
    struct guards *guards;
    int layer;
    size_t added;
    /* The path of the directory in hand. */
    struct text path;
};

static bool host_has(int fd, const char *name)
{
    return fd >= 0 && faccessat(fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* What the layer deletes still counts, because the deletion may be refused. */
static bool will_have(const struct change *directory, int fd, const char *name)
{
    const struct change *child = directory ? change_find(directory, name) : NULL;
    return (child != NULL && change_type(child) != 0) || host_has(fd, name);
}

/* With a `directory` of NULL, whether it is one already. */
static bool will_be_git_directory(const struct change *directory, int fd)
{
    return will_have(directory, fd, "HEAD") &&
           (will_have(directory, fd, "commondir") ||
            (will_have(directory, fd, "objects") && will_have(directory, fd, "refs")));
}

/* An earlier command may have left settings or hooks there, which nothing judged at the time. */
static bool holds_anything_guarded(const struct search *search, int fd)
{
    struct error ignored;
    AUTO_STRLIST struct strlist names = {0};
    if (fd < 0)
        return false;
    if (directory_list(fd, ".", &names, &ignored) < 0)
        return true;
    vec_each (name, &names) {
        if (str_equal(*name, "objects") ? host_has(fd, "objects/info/alternates")
                                        : git_is_guarded_name(*name, strlen(*name)) ||
                                              str_list_has("modules,worktrees", ',', *name))
            return true;
    }
    vec_each (guard, &search->guards->found) {
        if (path_below(guard->path, search->path.data))
            return true;
    }
    return false;
}

static void bar_telling_names(struct change *directory, int fd)
{
    AUTO_CHANGES struct change_list children = change_children(directory);
    vec_each (child, &children) {
        if (git_is_telling_name((*child)->name) && !host_has(fd, (*child)->name))
            (*child)->repository = REPOSITORY_BARRED;
    }
}

static bool add_repository(struct search *search, int fd)
{
    struct guards *guards = search->guards;
    const char *path = search->path.data;
    struct error ignored;
    if (guards_repository(guards, path) == NULL &&
        (++search->added > MOST_REPOSITORIES || guards_add_repository(guards, path, &ignored) < 0))
        return false;
    /* A run that was cut short may have put HEAD in place, and not yet the settings. */
    if (!host_has(fd, "config") && !host_has(fd, "hooks") && !host_has(fd, "commondir") &&
        !holds_anything_guarded(search, fd) && !strlist_has(&guards->made, path))
        strlist_add(&guards->made, path);
    return true;
}

static void guard_directory(struct search *search, struct change *directory, int fd)
{
    struct guards *guards = search->guards;
    const char *path = search->path.data;
    const bool is_dot_git = str_equal(path_base(path), ".git");
    if (guards->protects_git == NULL || directory->repository == REPOSITORY_BARRED ||
        (!is_dot_git && !will_be_git_directory(directory, fd)))
        return;
    /* All that lies in a protected directory is held to more than a repository is. */
    if (guards_protector(guards, path, true) != NULL)
        return;
    if (!is_dot_git && !will_be_git_directory(NULL, fd) && holds_anything_guarded(search, fd))
        bar_telling_names(directory, fd);
    else if (!add_repository(search, fd))
        directory->repository = REPOSITORY_BARRED;
    else if (fd >= 0 && guards->own_common_dir != NULL && path_below(guards->own_common_dir, path))
        directory->repository = REPOSITORY_OWN;
    else
        directory->repository = REPOSITORY_GUARDED;
}

/* Settings such as core.hooksPath name paths in each of a repository's work trees. */
static void guard_work_tree(struct search *search, struct change *gitfile)
{
    struct guards *guards = search->guards;
    AUTO_VERSION struct version made = {0};
    if (guards->protects_git == NULL || !protected_read(gitfile->content, search->layer, &made))
        return;
    const char *rest = str_after(text_string(&made.content), "gitdir: ");
    AUTO_FREE char *line = rest ? str_copy_n(rest, strcspn(rest, "\r\n")) : NULL;
    AUTO_FREE char *git_dir = line ? git_pointer_target(search->path.data, line) : NULL;
    if (git_dir == NULL)
        return;
    AUTO_FREE char *common_dir = path_parent(git_dir);
    const bool is_linked = str_equal(path_base(common_dir), "worktrees") && path_up(common_dir);
    const char *const owners[] = {git_dir, is_linked ? common_dir : git_dir};
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        struct error ignored;
        if (guards_repository(guards, owners[i]) != NULL &&
            (++search->added > 3 * (size_t)MOST_REPOSITORIES ||
             git_guard_add(guards, owners[i], search->path.data, &ignored) < 0))
            gitfile->repository = REPOSITORY_BARRED;
    }
}

/* A link that history vouches for must not bring to life a file that nothing vouches for. */
static void guard_target(struct search *search, const struct change *link)
{
    AUTO_FREE char *path = path_join(search->path.data, link->name);
    const struct guard_pattern *pattern = guards_protector(search->guards, path, false);
    AUTO_VERSION struct version made = {0};
    if (pattern == NULL || !protected_read(link->content, search->layer, &made))
        return;
    const struct guard_pattern like = *pattern;
    const struct version none = {0};
    AUTO_ADMISSION struct admission admission = {0};
    host_admit(search->workspace, &(struct proposal){path, &none, &made, &none}, &admission);
    AUTO_FREE char *target = git_pointer_target(search->path.data, link->content->target);
    if (target == NULL)
        target = path_join(search->path.data, link->content->target);
    if (admission.verdict == ADMIT_WHOLE && !path_below(path, target))
        guards_derive(search->guards, target, like);
}

enum pass {
    PASS_DIRECTORIES,
    PASS_GITFILES,
    PASS_LINKS,
    PASSES
};

/* `fd` is the workspace's directory, or -1. */
static void search_directory(struct search *search, enum pass pass, struct change *directory,
                             int fd)
{
    if (pass == PASS_DIRECTORIES)
        guard_directory(search, directory, fd);
    AUTO_CHANGES struct change_list children = change_children(directory);
    const size_t length = search->path.length;
    vec_each (item, &children) {
        struct change *child = *item;
        const mode_t type = child->dangling ? 0 : change_type(child);
        if (pass == PASS_GITFILES && S_ISREG(type) && str_equal(child->name, ".git"))
            guard_work_tree(search, child);
        if (pass == PASS_LINKS && S_ISLNK(type))
            guard_target(search, child);
        if (!S_ISDIR(type) || child->repository == REPOSITORY_BARRED)
            continue;
        AUTO_CLOSE int below =
            fd >= 0 && pass == PASS_DIRECTORIES ? host_enter(fd, child->name) : -1;
        text_addf(&search->path, "%s%s", length > 1 ? "/" : "", child->name);
        search_directory(search, pass, child, below);
        text_truncate(&search->path, length);
    }
}

void repositories_guard(struct change_tree *tree, const struct workspace *workspace, int layer)
{
    struct search search = {workspace, workspace->judge->guards, layer};
    text_add(&search.path, workspace->path);
    for (enum pass pass = 0; pass < PASSES; pass++)
        search_directory(&search, pass, &tree->root, workspace->fd);
    if (tree->root.repository == REPOSITORY_BARRED)
        bar_telling_names(&tree->root, workspace->fd);
    text_free(&search.path);
}
