#include "changes/plan.h"

#include "base/file.h"

struct planner {
    const struct workspace *workspace;
    int layer;
    struct text path;
};

/* The parent of the changes that are being planned. */
struct level {
    /* The workspace's directory, or -1 if the layer brings its own. */
    int fd;
    mode_t type;
    /* It, or one above it, is opaque. */
    bool replaces;
    /* The host has moved it, or one above it, here: its old files are not the ones that were
     * copied. */
    bool moved;
};

static int hide_the_rest(struct change *directory, int fd)
{
    struct error ignored;
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(fd, ".", &names, &ignored) < 0)
        return -1;
    vec_each (name, &names) {
        bool added;
        struct change *child = change_child(directory, *name, &added);
        child->whiteout |= added;
    }
    return 0;
}

static bool is_conflict(const struct planner *planner, const struct change *change,
                        const struct level *level)
{
    if (!level->moved && !is_recent(planner->workspace, change->host.changed))
        return false;
    if (change->content == NULL)
        return true;
    /* A directory that an interrupted run has made is still open to its owner. */
    if (S_ISDIR(change->host.mode) && S_ISDIR(change_type(change)))
        return accepted_permissions(change->host.mode) !=
               accepted_permissions(change->content->mode | S_IRWXU);
    return !host_has_content(level->fd, change->name, change->content, planner->layer);
}

static void plan_action(struct planner *planner, struct change *change, const struct level *level)
{
    const mode_t type = change_type(change);
    if (change->host.mode == 0) {
        change->action = type != 0 ? ACTION_ADD : ACTION_NONE;
        return;
    }
    struct survey survey = {0};
    if (S_ISDIR(change->host.mode) && !S_ISDIR(type))
        host_survey(planner->workspace, level->fd, change->name, &planner->path, &survey);
    change->refusal = survey.refusal;
    if (change->refusal == REFUSAL_NONE) {
        change->action = type != 0 ? ACTION_MODIFY : ACTION_DELETE;
        change->conflict = survey.changed || is_conflict(planner, change, level);
    }
}

static void plan_change(struct planner *planner, struct change *change, const struct level *level);

static void plan_children(struct planner *planner, struct change *parent, const struct level *level)
{
    AUTO_CHANGES struct change_list children = change_children(parent);
    const size_t length = planner->path.length;
    vec_each (child, &children) {
        text_addf(&planner->path, "%s%s", length ? "/" : "", (*child)->name);
        plan_change(planner, *child, level);
        text_truncate(&planner->path, length);
    }
}

static void plan_change(struct planner *planner, struct change *change, const struct level *level)
{
    const struct workspace *workspace = planner->workspace;
    const mode_t type = change_type(change);
    struct entry_facts facts = {
        .name = change->name,
        .mode = change->content ? change->content->mode : type,
        .implied = change->content == NULL && S_ISDIR(type),
        .dangling = change->dangling,
        .replaces = level->replaces || change->whiteout || change->opaque,
        .parent_type = level->type,
    };
    change->host = host_look(level->fd, change->name, &facts);
    host_shelter(workspace, planner->path.data, &facts);

    const bool merges = S_ISDIR(type) && S_ISDIR(change->host.mode);
    AUTO_CLOSE int fd = merges ? host_enter(level->fd, change->name) : -1;
    if (merges && (fd < 0 || (facts.replaces && hide_the_rest(change, fd) < 0)))
        facts.host_unreadable = true;
    change->refusal = judge_entry(&facts);
    if (change->refusal == REFUSAL_NONE && !leaves_as_it_is(&facts))
        plan_action(planner, change, level);
    if (change->refusal != REFUSAL_NONE)
        return;

    const bool moved = merges && is_recent(workspace, change->host.changed) &&
                       !is_recent(workspace, change->host.modified);
    plan_children(planner, change,
                  &(struct level){fd, type, facts.replaces, level->moved || moved});
}

int plan_make(struct change_tree *tree, const struct workspace *workspace, int layer,
              struct error *error)
{
    if (tree->root.opaque && hide_the_rest(&tree->root, workspace->fd) < 0)
        return fail_errno(error, "cannot list the workspace");
    struct planner planner = {.workspace = workspace, .layer = layer};
    plan_children(&planner, &tree->root,
                  &(struct level){workspace->fd, S_IFDIR, tree->root.opaque});
    text_free(&planner.path);
    return 0;
}
