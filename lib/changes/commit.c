/* Turns a plan whose files are staged into steps, and has them taken. */
#include "changes/apply.h"

#include "base/program.h"
#include "changes/protected.h"
#include "guard/git_guard.h"

enum {
    /* A configuration file is merged anew if the host has changed it at the last moment. */
    MERGE_TRIES = 5
};

struct committer {
    struct application *job;
    apply_steps steps;
    struct text path;
    /* For a directory that the layer only implies. */
    mode_t default_permissions;
    /* The files that lose their other names, and the first of them. */
    size_t parted;
    const char *first_parted;
};

static void add(struct committer *committer, struct change *change, const char *path,
                struct step_facts facts)
{
    vec_push(&committer->steps, (struct apply_step){facts, str_copy(path), .change = change});
}

static uint64_t expected(const struct committer *committer, const struct stamp *host)
{
    return committer->job->workspace->since == NO_CONFLICTS ? 0 : step_mark(host);
}

static bool is_closed(mode_t mode)
{
    return S_ISDIR(mode) && (mode & S_IRWXU) != S_IRWXU;
}

static void add_mode(struct committer *committer, struct change *change, const char *path,
                     mode_t from, mode_t to)
{
    add(committer, change, path,
        (struct step_facts){STEP_MODE, 0, accepted_permissions(from), accepted_permissions(to)});
}

static void add_removal(struct committer *committer, struct change *change, const char *path,
                        const struct stamp *host)
{
    const struct step_facts directory = {STEP_RMDIR, 0, accepted_permissions(host->mode)};
    add(committer, change, path,
        S_ISDIR(host->mode)
            ? directory
            : (struct step_facts){STEP_TAKE, (uint32_t)++committer->job->serial, host->mode,
                                  .old_mark = expected(committer, host)});
}

static void add_deletion(struct committer *committer, struct change *change)
{
    const char *path = committer->path.data;
    if (is_closed(change->host.mode))
        add_mode(committer, change, path, change->host.mode, change->host.mode | S_IRWXU);
    vec_each (removal, &change->removals) {
        if (is_closed(removal->stamp.mode))
            add_mode(committer, change, removal->path, removal->stamp.mode,
                     removal->stamp.mode | S_IRWXU);
    }
    for (size_t i = change->removals.count; i-- > 0;)
        add_removal(committer, change, change->removals.items[i].path,
                    &change->removals.items[i].stamp);
    add_removal(committer, change, path, &change->host);
}

/* Git touches the objects that it needs, which in a clone are hard links, and alters none. */
static bool outdates_other_names(const struct committer *committer, const struct change *change)
{
    const struct application *job = committer->job;
    return S_ISREG(change->host.mode) && change->host.linked && S_ISREG(change->content->mode) &&
           !change->content->is_linked &&
           !host_has_content(job->workspace->fd, committer->path.data, change->content, job->layer);
}

static void add_file(struct committer *committer, struct change *change, bool swaps)
{
    struct step_facts facts = {swaps ? STEP_SWAP : STEP_ADD, (uint32_t)change->staged,
                               change->host.mode,
                               .old_mark = swaps ? expected(committer, &change->host) : 0,
                               .new_mark = change->content->staged_mark};
    const uint64_t old_digest = change->host.digest, new_digest = change->content->digest;
    if (swaps && old_digest != 0 && new_digest != 0 && old_digest != new_digest) {
        facts.kind = STEP_SWAP_INDEX;
        facts.old_mark = facts.old_mark ? old_digest : 0;
        facts.new_mark = new_digest;
    }
    add(committer, change, committer->path.data, facts);
    if (outdates_other_names(committer, change) && committer->parted++ == 0)
        committer->first_parted = committer->steps.items[committer->steps.count - 1].path;
}

static void add_directory(struct committer *committer, struct change *change);

static void add_change(struct committer *committer, struct change *change)
{
    const mode_t type = change_type(change);
    const mode_t old = change->host.mode;
    if (change->refusal != REFUSAL_NONE || change->merge != NULL ||
        (change->action == ACTION_NONE && !(S_ISDIR(type) && S_ISDIR(old))))
        return;
    const bool swaps =
        committer->job->can_swap && old != 0 && type != 0 && !S_ISDIR(old) && !S_ISDIR(type);
    if (old != 0 && !swaps && !(S_ISDIR(old) && S_ISDIR(type)))
        add_deletion(committer, change);
    if (S_ISDIR(type))
        add_directory(committer, change);
    else if (type != 0)
        add_file(committer, change, swaps);
}

/*
 * What makes a directory a git directory goes first. A run that started in between could not tell
 * settings alone from planted ones.
 */
static void order_for_git(struct change_list *children)
{
    size_t first = 0;
    vec_each (child, children) {
        if (!git_is_telling_name((*child)->name))
            continue;
        struct change *other = children->items[first];
        children->items[first++] = *child;
        *child = other;
    }
}

static void add_directory(struct committer *committer, struct change *change)
{
    const size_t length = committer->path.length;
    const bool is_new = !S_ISDIR(change->host.mode);
    const bool sets_mode = change->action != ACTION_NONE && change->content != NULL;
    const mode_t final = accepted_permissions(sets_mode ? change->content->mode
                                              : is_new  ? committer->default_permissions
                                                        : change->host.mode);
    mode_t mode = is_new ? S_IFDIR | S_IRWXU | final : change->host.mode;
    if (is_new)
        add(committer, change, committer->path.data,
            (struct step_facts){STEP_MKDIR, .new_mode = final});

    AUTO_CHANGES struct change_list children = change_children(change);
    if (change->repository == REPOSITORY_GUARDED && is_new)
        order_for_git(&children);
    vec_each (child, &children) {
        if ((*child)->action != ACTION_NONE && is_closed(mode)) {
            add_mode(committer, change, text_string(&committer->path), mode, mode | S_IRWXU);
            mode |= S_IRWXU;
        }
        text_addf(&committer->path, "%s%s", length ? "/" : "", (*child)->name);
        add_change(committer, *child);
        text_truncate(&committer->path, length);
    }
    /* A default access list may have given a new one other permissions. */
    if (accepted_permissions(mode) != final || (is_new && sets_mode))
        add_mode(committer, change, text_string(&committer->path), mode, final);
}

static int add_merge(void *context, struct change *change, const char *path, struct error *error)
{
    struct committer *committer = context;
    if (change->merge == NULL || change->idle || change->refusal != REFUSAL_NONE)
        return 0;
    add(committer, change, path, (struct step_facts){STEP_REWRITE});
    struct apply_step *step = &committer->steps.items[committer->steps.count - 1];
    if (protected_merge(committer->job->workspace, change, path, &step->old_text, &step->new_text) <
        0)
        return fail_errno(error, "cannot read %.500s", path);
    return change->conflict ? fail(error, "%.500s was also changed outside the sandbox", path) : 0;
}

static int tell_recreated(void *context, struct change *change, const char *path,
                          struct error *error)
{
    (void)context, (void)error;
    if (change->recreates && change->refusal == REFUSAL_NONE)
        report("warning: %s was moved or removed outside the sandbox, and is made again for the "
               "command's new files",
               path);
    return 0;
}

static void tell_parted(const struct committer *committer)
{
    AUTO_FREE char *more = str_format(" and %zu more files", committer->parted - 1);
    if (committer->parted > 0)
        report("warning: %s%s had other names, hard links, which keep the old content",
               committer->first_parted, committer->parted > 1 ? more : "");
}

/* Sets *again if a merge has met a newer file. */
static enum journal_end try_commit(struct application *job, bool *again, struct error *error)
{
    const mode_t mask = umask(0);
    umask(mask);
    struct committer committer = {.job = job, .default_permissions = ACCESSPERMS & ~mask};
    AUTO_STEPPER struct stepper stepper = {job->workspace->fd, job->stage};
    struct transaction transaction = {job->record, job->workspace->path, &stepper, &committer.steps,
                                      job->may_finish};
    enum journal_end end = JOURNAL_UNDONE;
    /* Merges come first, so that trying again costs little. */
    if (tree_walk(job->tree, add_merge, &committer, error) == 0) {
        add_directory(&committer, &job->tree->root);
        end = journal_run(&transaction, error);
    }
    *again = *again && end == JOURNAL_CONFLICT && transaction.obstacle->facts.kind == STEP_REWRITE;
    if (end == JOURNAL_CONFLICT && !*again)
        transaction.obstacle->change->conflict = true;
    if (end == JOURNAL_DONE) {
        tell_parted(&committer);
        tree_walk(job->tree, tell_recreated, NULL, NULL);
    }
    apply_steps_free(&committer.steps);
    text_free(&committer.path);
    return end;
}

enum journal_end commit_changes(struct application *job, struct error *error)
{
    for (int tries = 1;; tries++) {
        bool again = tries < MERGE_TRIES;
        const enum journal_end end = try_commit(job, &again, error);
        if (!again)
            return end;
    }
}
