#include "changes/review.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/glob.h"
#include "base/path.h"
#include "changes/protected.h"
#include "changes/repositories.h"
#include "git/index.h"

enum {
    LARGEST_INDEX = 512 << 20
};

struct planner {
    struct change_tree *tree;
    const struct workspace *workspace;
    int layer;
    struct text path;
};

/* The parent of the changes that are being planned. */
struct level {
    /* The workspace's directory, or -1 if the layer brings its own. */
    int fd;
    mode_t type;
    /* This directory or one above it is opaque. */
    bool replaces;
    /* Its times, or a parent's, show that the host has recently moved it here. */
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

/* `git status` on either side writes the index anew, and that is no change. */
static bool only_refreshes_index(const struct planner *planner, struct change *change)
{
    AUTO_VERSION struct version made = {0};
    if (!is_git_index(planner->path.data) || !S_ISREG(change->host.mode) ||
        !content_read(change->content, planner->layer, LARGEST_INDEX, &made))
        return false;
    const uint64_t digest = git_index_digest(made.content.data, made.content.length);
    change->content->digest = digest;
    const struct known *seen = host_seen(planner->workspace, planner->path.data);
    return digest != 0 && ((seen && digest == seen->stamp.digest) || digest == change->host.digest);
}

static uint64_t modified_at(const struct content *content)
{
    return (uint64_t)content->modified.tv_sec * 1000000000 + (uint64_t)content->modified.tv_nsec;
}

/* For a file, a link or a FIFO in place of what the host has. */
static void plan_replacement(const struct planner *planner, struct change *change,
                             const struct level *level, enum version_state state)
{
    const struct content *content = change->content;
    if (change->merge != NULL) {
        change->conflict = change->merge->guessed && state != VERSION_SEEN;
        return;
    }
    const bool may_be_same = state != VERSION_SEEN || modified_at(content) == change->host.modified;
    const bool is_same =
        may_be_same && host_has_content(level->fd, change->name, content, planner->layer);
    change->idle = (is_same && !content->is_linked) || only_refreshes_index(planner, change);
    if (change->idle)
        change->action = ACTION_NONE;
    if (change->idle || is_same || state == VERSION_SEEN)
        return;
    /* A file that was written before this command began is another command's, and a conflict. */
    change->saves_host = state == VERSION_DOUBTED && S_ISREG(change->host.mode) &&
                         modified_at(content) >= planner->workspace->since;
    change->conflict = !change->saves_host;
}

static void plan_action(struct planner *planner, struct change *change, const struct level *level)
{
    const struct workspace *workspace = planner->workspace;
    const mode_t type = change_type(change);
    if (change->host.mode == 0) {
        const struct known *seen = host_seen(workspace, planner->path.data);
        change->action = type != 0 ? ACTION_ADD : ACTION_NONE;
        /* The host has deleted the file, or moved it. */
        change->conflict = type != 0 && !S_ISDIR(type) && seen && !S_ISDIR(seen->stamp.mode);
        return;
    }
    if (S_ISDIR(change->host.mode) && !S_ISDIR(type))
        host_survey(workspace, level->fd, change->name, &planner->path, change);
    if (change->refusal != REFUSAL_NONE)
        return;
    change->action = type != 0 ? ACTION_MODIFY : ACTION_DELETE;
    const enum version_state state =
        host_version_state(workspace, level->fd, planner->path.data, &change->host, level->moved);
    if (change->content != NULL && !S_ISDIR(type) && !S_ISDIR(change->host.mode))
        plan_replacement(planner, change, level, state);
    else
        change->conflict |= state != VERSION_SEEN;
}

/* A layer lists the directories on the way to its changes, and that is no change of theirs. */
static void mind_passage(const struct known *seen, struct entry_facts *facts)
{
    if (seen == NULL || !S_ISDIR(seen->stamp.mode) || !S_ISDIR(facts->mode))
        return;
    if (!S_ISDIR(facts->host_mode))
        facts->implied = false;
    else if (accepted_permissions(facts->mode) == accepted_permissions(seen->stamp.mode))
        facts->mode = facts->host_mode;
}

static bool is_admitted(const struct site *site)
{
    const mode_t type = change_type(site->change);
    const mode_t old = site->change->host.mode;
    const bool goes = old != 0 && (type == 0 || S_ISDIR(type) != S_ISDIR(old));
    if (goes && !host_may_remove(site->workspace, site->directory, site->path, old))
        return false;
    return type == 0 || S_ISDIR(type) || protected_admit(site);
}

/* The judge is asked last, and only about what nothing else refuses. */
static void plan_refusal(const struct site *site, struct entry_facts *facts)
{
    struct change *change = site->change;
    facts->admitted = facts->protection == PROTECTION_READ_ONLY;
    change->refusal = judge_entry(facts);
    if (change->refusal != REFUSAL_NONE || leaves_as_it_is(facts))
        return;
    if (!facts->admitted) {
        protected_merge_anyway(site);
    } else if (!is_admitted(site)) {
        facts->admitted = false;
        change->refusal = judge_entry(facts);
    }
}

/* A protected directory is made only for what may be written in it, and keeps its permissions. */
static void settle_directory(const struct site *site, bool has_effect)
{
    struct change *change = site->change;
    const struct guards *guards = site->workspace->guards;
    AUTO_FREE char *path = path_join(site->workspace->path, site->path);
    if (guards_protector(guards, path, true) == NULL || guards_is_in_made(guards, path))
        return;
    if (has_effect && !S_ISDIR(change->host.mode))
        return;
    change->refusal = has_effect ? REFUSAL_NONE : REFUSAL_PROTECTED;
    change->action = ACTION_NONE;
    change->conflict = false;
}

/* A directory that both sides have worked in keeps the time that writing back gives it. */
static bool takes_time(const struct change *change, const struct entry_facts *facts,
                       const struct known *seen)
{
    if (change->content == NULL || modified_at(change->content) == 0)
        return false;
    if (!S_ISDIR(change->host.mode))
        return change->action != ACTION_NONE;
    return facts->protection == PROTECTION_NONE && seen != NULL &&
           change->host.modified == seen->stamp.modified &&
           modified_at(change->content) != seen->stamp.modified;
}

/* Each side locks its own index. A lock that came from the other would stop every later git. */
static bool is_lock_of_copy(const struct planner *planner, const struct change *change)
{
    const mode_t type = change_type(change);
    return is_git_index_lock(planner->path.data) && (type == 0 || S_ISREG(type));
}

static bool plan_change(struct planner *planner, struct change *change, const struct level *level);

/* Both give whether anything is accepted that changes the workspace. */
static bool plan_children(struct planner *planner, struct change *parent, const struct level *level)
{
    AUTO_CHANGES struct change_list children = change_children(parent);
    const size_t length = planner->path.length;
    bool has_effect = false;
    vec_each (child, &children) {
        text_addf(&planner->path, "%s%s", length ? "/" : "", (*child)->name);
        (*child)->left_out = is_lock_of_copy(planner, *child);
        if (!(*child)->left_out)
            has_effect |= plan_change(planner, *child, level);
        text_truncate(&planner->path, length);
    }
    return has_effect;
}

static bool plan_change(struct planner *planner, struct change *change, const struct level *level)
{
    const struct workspace *workspace = planner->workspace;
    const mode_t type = change_type(change);
    struct entry_facts facts = {
        .name = change->name,
        .repository = change->repository,
        .mode = change->content ? change->content->mode : type,
        .implied = change->content == NULL && S_ISDIR(type),
        .dangling = change->dangling,
        .replaces = level->replaces || change->whiteout || change->opaque,
        .parent_type = level->type,
    };
    change->host = host_look(level->fd, change->name, &facts);
    if (S_ISREG(change->host.mode) && is_git_index(planner->path.data)) {
        /* The digest must be no newer than the stamp, which is what is checked for a conflict. */
        const uint64_t digest = digest_read(level->fd, change->name);
        change->host = host_look(level->fd, change->name, &facts);
        change->host.digest = digest;
    }
    const struct known *seen = host_seen(workspace, planner->path.data);
    mind_passage(seen, &facts);
    host_protection(workspace, planner->path.data, &facts);

    const bool merges = S_ISDIR(type) && S_ISDIR(change->host.mode);
    AUTO_CLOSE int fd = merges ? host_enter(level->fd, change->name) : -1;
    if (merges && (fd < 0 || (facts.replaces && hide_the_rest(change, fd) < 0)))
        facts.host_unreadable = true;
    struct site site = {planner->tree, workspace,          planner->layer,
                        level->fd,     planner->path.data, change};
    plan_refusal(&site, &facts);
    if (change->refusal == REFUSAL_NONE && !leaves_as_it_is(&facts) && !change->idle)
        plan_action(planner, change, level);
    if (change->refusal != REFUSAL_NONE)
        return false;

    const bool moved = merges && is_recent(workspace, change->host.changed) &&
                       !is_recent(workspace, change->host.modified);
    const bool has_effect = plan_children(
        planner, change, &(struct level){fd, type, facts.replaces, level->moved || moved});
    site.path = planner->path.data;
    if (facts.admitted && S_ISDIR(type) && change->action != ACTION_NONE)
        settle_directory(&site, has_effect);
    /* A directory that the host has removed comes back only for something to be put in it. */
    const bool was_directory = seen != NULL && S_ISDIR(seen->stamp.mode);
    if (S_ISDIR(type) && change->action == ACTION_ADD && was_directory) {
        change->action = has_effect ? ACTION_ADD : ACTION_NONE;
        /* Git makes and prunes its own directories all the time. */
        change->recreates =
            has_effect && level->fd >= 0 && !is_in_git_directory(planner->path.data);
    }
    change->sets_time = S_ISDIR(type) && takes_time(change, &facts, seen);
    return has_effect || change->action != ACTION_NONE;
}

/* Only a baseline tells a change of the root's permissions from those of an archive's top. */
static void plan_root(struct change *root, const struct workspace *workspace)
{
    struct stat status;
    if (fstat(workspace->fd, &status) == 0)
        root->host = stamp_of(&status);
    const struct known *seen = host_seen(workspace, "");
    if (root->content == NULL || seen == NULL)
        return;
    const mode_t wanted = accepted_permissions(root->content->mode);
    if (wanted != accepted_permissions(seen->stamp.mode) &&
        wanted != accepted_permissions(root->host.mode)) {
        root->action = ACTION_MODIFY;
        root->conflict = root->host.mode != seen->stamp.mode;
    }
}

int review_make(struct change_tree *tree, const struct workspace *workspace, int layer,
                struct error *error)
{
    if (tree->root.opaque && hide_the_rest(&tree->root, workspace->fd) < 0)
        return fail_errno(error, "cannot list the workspace");
    repositories_guard(tree, workspace, layer);
    plan_root(&tree->root, workspace);
    struct planner planner = {.tree = tree, .workspace = workspace, .layer = layer};
    plan_children(&planner, &tree->root,
                  &(struct level){workspace->fd, S_IFDIR, tree->root.opaque});
    text_free(&planner.path);
    return 0;
}

struct narrowing {
    const struct strlist *globs;
    bool drops_conflicts;
};

/* Gives whether anything at or below the change stays. `is_named`: a glob matches a parent. */
static bool narrow(const struct narrowing *how, struct change *change, const char *path,
                   bool is_named)
{
    vec_each (glob, how->globs)
        is_named = is_named || glob_relate(*glob, path) >= GLOB_BELOW;
    if (is_named && !how->drops_conflicts)
        return true;
    if (!is_named && S_ISDIR(change->host.mode)) {
        change->action = ACTION_NONE;
        change->conflict = change->sets_time = false;
    }
    if (how->drops_conflicts && change->conflict)
        return false;
    bool stays = is_named;
    AUTO_CHANGES struct change_list children = change_children(change);
    vec_each (child, &children) {
        AUTO_FREE char *below = path_join(path, (*child)->name);
        (*child)->left_out = !narrow(how, *child, below, is_named);
        stays |= !(*child)->left_out;
    }
    return stays;
}

void review_narrow(struct change_tree *tree, const struct workspace *workspace,
                   const struct strlist *globs, bool drops_conflicts)
{
    struct change *root = &tree->root;
    /* The root cannot be left out, so only the change of its mode goes. */
    if (drops_conflicts && root->conflict) {
        root->action = ACTION_NONE;
        root->conflict = false;
    }
    narrow(&(struct narrowing){globs, drops_conflicts}, root, workspace->path, false);
    while (tree->strays.count > 0)
        free(tree->strays.items[--tree->strays.count].name);
}
