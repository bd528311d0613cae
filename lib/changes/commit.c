/* The second phase of writing back. Each step is atomic, and may be done again. */
#include "changes/apply.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

struct committer {
    struct application *job;
    struct text path;
    /* For a directory that the layer only implies. */
    mode_t default_permissions;
};

/* fchmod takes no O_PATH descriptor, and "." would need the permission to search. */
static int set_permissions(int fd, mode_t mode)
{
    char self[32];
    snprintf(self, sizeof(self), "/proc/self/fd/%d", fd);
    return chmod(self, mode & ALLPERMS);
}

static bool is_as_planned(struct committer *committer, const struct change *change, int directory)
{
    const struct workspace *workspace = committer->job->workspace;
    if (workspace->since != NO_CONFLICTS &&
        !host_is_unchanged(directory, change->name, &change->host))
        return false;
    struct survey survey = {0};
    if (S_ISDIR(change->host.mode))
        host_survey(workspace, directory, change->name, &committer->path, &survey);
    return survey.refusal == REFUSAL_NONE && !survey.written;
}

/* A directory goes to the stage in one step, so that it is never seen half deleted. */
static int take_away(struct application *job, const struct change *change, int directory)
{
    if (!S_ISDIR(change->host.mode))
        return unlinkat(directory, change->name, 0) < 0 && errno != ENOENT ? -1 : 0;
    if ((change->host.mode & S_IWUSR) == 0 &&
        fchmodat(directory, change->name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (renameat(directory, change->name, job->stage, stage_name(++job->serial).text) == 0)
        return 0;
    /* The workspace may be an overlay itself, which cannot rename its lower directories. */
    struct error ignored;
    return errno == EXDEV ? tree_remove(directory, change->name, &ignored) : -1;
}

static int put_in_place(const struct application *job, struct change *change, int directory)
{
    const struct stage_name name = stage_name(change->staged);
    const bool is_new = change->host.mode == 0 && job->workspace->since != NO_CONFLICTS;
    if (!is_new)
        return renameat(job->stage, name.text, directory, change->name);
    int result = renameat2(job->stage, name.text, directory, change->name, RENAME_NOREPLACE);
    if (result < 0 && errno == EINVAL)
        result = linkat(job->stage, name.text, directory, change->name, 0);
    change->conflict = result < 0 && errno == EEXIST;
    return change->conflict ? 0 : result;
}

static int commit_children(struct committer *committer, const struct change *parent, int fd,
                           const mode_t *permissions, struct error *error);

static int commit_directory(struct committer *committer, struct change *change, int directory,
                            struct error *error)
{
    const mode_t permissions = change->content ? accepted_permissions(change->content->mode)
                                               : committer->default_permissions;
    if (!S_ISDIR(change->host.mode) &&
        mkdirat(directory, change->name, permissions | S_IRWXU) < 0 && errno != EEXIST)
        return fail_errno(error, "cannot make %.500s", committer->path.data);
    AUTO_CLOSE int fd = host_enter(directory, change->name);
    change->conflict = fd < 0 && (errno == ENOENT || errno == ENOTDIR);
    if (fd < 0)
        return change->conflict ? 0 : fail_errno(error, "cannot open %.500s", committer->path.data);
    const bool sets_mode = change->action != ACTION_NONE && change->content != NULL;
    return commit_children(committer, change, fd, sets_mode ? &permissions : NULL, error);
}

static int commit_change(struct committer *committer, struct change *change, int directory,
                         struct error *error)
{
    const mode_t type = change_type(change);
    const mode_t old = change->host.mode;
    if (old != 0 && !(S_ISDIR(old) && S_ISDIR(type))) {
        change->conflict = !is_as_planned(committer, change, directory);
        if (change->conflict)
            return 0;
        if ((type == 0 || S_ISDIR(type) || S_ISDIR(old)) &&
            take_away(committer->job, change, directory) < 0)
            return fail_errno(error, "cannot remove %.500s", committer->path.data);
    }
    if (S_ISDIR(type))
        return commit_directory(committer, change, directory, error);
    if (type != 0 && put_in_place(committer->job, change, directory) < 0)
        return fail_errno(error, "cannot write %.500s", committer->path.data);
    return 0;
}

/* Leaves the directory with `permissions`, or with NULL as it was. */
static int commit_children(struct committer *committer, const struct change *parent, int fd,
                           const mode_t *permissions, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_errno(error, "cannot open %.500s", text_string(&committer->path));
    mode_t mode = status.st_mode & ALLPERMS;
    const mode_t final = permissions ? *permissions | (mode & S_ISGID) : mode;

    AUTO_CHANGES struct change_list children = change_children(parent);
    const size_t length = committer->path.length;
    int result = 0;
    for (size_t i = 0; result == 0 && i < children.count; i++) {
        struct change *change = children.items[i];
        if (change->refusal != REFUSAL_NONE)
            continue;
        if (change->action != ACTION_NONE && (mode & S_IRWXU) != S_IRWXU &&
            set_permissions(fd, mode | S_IRWXU) == 0)
            mode |= S_IRWXU;
        text_addf(&committer->path, "%s%s", length ? "/" : "", change->name);
        result = commit_change(committer, change, fd, error);
        text_truncate(&committer->path, length);
    }
    if (mode != final && set_permissions(fd, final) < 0 && result == 0)
        return fail_errno(error, "cannot set the mode of %.500s", text_string(&committer->path));
    return result;
}

int commit_changes(struct application *job, struct error *error)
{
    const mode_t mask = umask(0);
    struct committer committer = {.job = job, .default_permissions = ACCESSPERMS & ~mask};
    const int result =
        commit_children(&committer, &job->tree->root, job->workspace->fd, NULL, error);
    text_free(&committer.path);
    umask(mask);
    return result;
}
