/* Decides what a call aims at: a guarded path, a repository that is not yet known, or neither. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "guard/git_guard.h"
#include "ns/answer.h"
#include "ns/caller.h"
#include "ns/host_file.h"
#include "ns/lift.h"

enum {
    MOST_MOVED = 20000,
};

/* Git writes a file's new text to NAME.lock, and renames that. */
static bool is_lock(const struct guards *guards, const char *path)
{
    const char *suffix = strrchr(path, '.');
    if (suffix == NULL || !str_equal(suffix, ".lock"))
        return false;
    AUTO_FREE char *locked = str_copy_n(path, (size_t)(suffix - path));
    return guards_role(guards, locked) >= ROLE_SETTINGS && guards_role(guards, locked) != ROLE_OWN;
}

static void notice(struct warden *warden, const char *git_dir, bool is_made)
{
    struct guards *guards = &warden->view->guards;
    struct error error;
    if (is_made && !strlist_has(&guards->made, git_dir))
        strlist_add(&guards->made, git_dir);
    /*
     * A repository that was removed and is made again has its patterns, but what they find is new.
     */
    const int added = guards_add_repository(guards, git_dir, &error);
    if (warden_cover_found(warden, is_made ? git_dir : NULL, &error) < 0 || added < 0)
        warden_want_search(warden, 0);
    judge_begin(&warden->standins.judge);
}

/* Guards a repository that the call is about to complete, or to change where no survey has been. */
static void notice_repositories(struct warden *warden, const struct write_call *call)
{
    const struct guards *guards = &warden->view->guards;
    for (const char *slash = call->path; (slash = strchr(slash + 1, '/')) != NULL;) {
        const char *name = slash + 1;
        const bool completes = call_makes_name(call) && git_is_telling_name(name);
        if (!completes && !git_is_guarded_name(name, strcspn(name, "/.")))
            continue;
        AUTO_FREE char *directory = str_copy_n(call->path, (size_t)(slash - call->path));
        if (guards_repository(guards, directory) != NULL || !guards_reach(guards, directory))
            continue;
        /* A search guards any .git, so that must not come first while git init is at work. */
        if ((str_equal(path_base(directory), ".git") && host_type(directory) == S_IFDIR) ||
            git_is_directory(directory, completes ? name : NULL))
            notice(warden, directory, !git_is_directory(directory, NULL));
    }
}

/* Whether moving a directory would put something at a protected path without a cover. */
static bool would_plant(const struct warden *warden, const char *from, const char *to)
{
    const struct guards *guards = &warden->view->guards;
    const bool leaves_dependency =
        survey_is_dependency(from, strlen(from)) && !survey_is_dependency(to, strlen(to));
    if (!leaves_dependency && !guards_lead_through(guards, to))
        return false;
    AUTO_STRLIST struct strlist paths = {0};
    host_list(AT_FDCWD, from, MOST_MOVED, &paths);
    vec_each (path, &paths) {
        AUTO_FREE char *moved = path_join(to, path_below(*path, from));
        const mode_t type = host_type(*path);
        if (!S_ISDIR(type) && covers_find(&warden->standins.covers, *path) == NULL &&
            (guards_protector(guards, moved, false) != NULL ||
             (S_ISLNK(type) && guards_lead_through(guards, moved))))
            return true;
    }
    return false;
}

static int move_directory(struct warden *warden, const char *from, const char *to)
{
    struct guards *guards = &warden->view->guards;
    if (would_plant(warden, from, to))
        return EXDEV;
    struct strlist *lists[] = {&guards->noticed, &guards->made, &guards->own_secrets};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (size_t j = 0, count = lists[i]->count; j < count; j++) {
            const char *below = path_below(lists[i]->items[j], from);
            if (below != NULL)
                strlist_adopt(lists[i], path_join(to, below));
        }
    }
    strlist_add(&warden->blame.moved, to);
    warden->may_have_moved = true;
    warden_want_search(warden, warden->search_pause + 10);
    return LET_THROUGH;
}

/* For a call whose own path is not protected. */
static int on_ordinary(struct warden *warden, const struct write_call *call, mode_t type)
{
    const struct guards *guards = &warden->view->guards;
    if (!call_makes_name(call))
        return LET_THROUGH;
    if (S_ISLNK(type) && guards_lead_through(guards, call->path))
        return EPERM;
    if (call->kind == CALL_RENAME && (call->flags & RENAME_EXCHANGE) && call->source != NULL &&
        (guards_lead_through(guards, call->source) ||
         guards_protector(guards, call->source, false)))
        return EXDEV;
    if (call->kind == CALL_RENAME && S_ISDIR(type))
        return move_directory(warden, call->source, call->path);
    return LET_THROUGH;
}

/* The type of what the call would put at its path, or finds there. */
static mode_t type_of(const struct write_call *call)
{
    switch (call->kind) {
    case CALL_MKDIR:
    case CALL_RMDIR:
    case CALL_CHDIR:
        return S_IFDIR;
    case CALL_SYMLINK:
        return S_IFLNK;
    case CALL_RENAME:
    case CALL_LINK:
    case CALL_CHMOD:
        return host_type(call->kind == CALL_CHMOD ? call->path : call->source);
    default:
        return S_IFREG;
    }
}

static struct cover *cover_of(const struct warden *warden, const char *path)
{
    struct cover *cover = covers_find(&warden->standins.covers, path);
    return cover != NULL && cover->kind != COVER_HOLE ? cover : NULL;
}

/* The outermost protected path at or above a protected one. */
static char *protected_top(const struct guards *guards, const char *path)
{
    char *top = str_copy(path);
    for (;;) {
        AUTO_FREE char *parent = path_parent(top);
        if (str_equal(parent, top) || guards_protector(guards, parent, true) == NULL)
            return top;
        path_up(top);
    }
}

static int on_protected(struct warden *warden, const struct write_call *call)
{
    AUTO_FREE char *top = protected_top(&warden->view->guards, call->path);
    const mode_t type = host_type(top);
    if (type == 0)
        return str_equal(top, call->path) ? answer_missing(warden, call) : ENOENT;
    /* No survey has been there, or it has only just appeared. */
    struct error error;
    struct cover *cover = warden_search(warden, &error) < 0 ? NULL : cover_of(warden, call->path);
    if (cover == NULL && host_type(top) == 0)
        return str_equal(top, call->path) ? answer_missing(warden, call) : ENOENT;
    if (cover == NULL)
        cover = covers_add(&warden->standins.covers, top, COVER_PROTECTED, type, NULL);
    return cover ? answer_covered(warden, cover, call) : EROFS;
}

static int decide(struct warden *warden, const struct write_call *call)
{
    const struct guards *guards = &warden->view->guards;
    struct stat status;
    /* What the kernel never gets cannot be changed under way, and needs no search afterwards. */
    if (call->kind == CALL_MKDIR && call->path != NULL &&
        fstatat(warden->view->root, call->path + 1, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        caller_shares_view(call->thread))
        return EEXIST;
    const int refusal =
        lift_is_needed(warden->view) ? lift_prepare(&warden->standins.covers, call) : 0;
    if (refusal != 0)
        return refusal;
    if (call->path == NULL || !warden_is_direct(warden->view, call->path))
        return LET_THROUGH;
    if (call->kind != CALL_CHDIR)
        notice_repositories(warden, call);
    if (call_makes_name(call) && guards_name_secret(guards, call->path) &&
        (host_type(call->path) == 0 || strlist_has(&guards->own_secrets, call->path)))
        warden_note_own(warden, call->path);
    const mode_t type = type_of(call);
    struct cover *cover = cover_of(warden, call->path);
    struct cover *from =
        call->kind == CALL_RENAME && call->source ? cover_of(warden, call->source) : NULL;
    if (call->kind == CALL_CHDIR && cover == NULL)
        return LET_THROUGH;
    const bool is_protected = cover || guards_protector(guards, call->path, S_ISDIR(type)) != NULL;
    const bool is_on_lock = !is_protected && is_lock(guards, call->path);
    if (!is_protected && !is_on_lock) {
        if (call->kind == CALL_RENAME && call->source && !from && is_lock(guards, call->source))
            return EPERM;
        return on_ordinary(warden, call, type);
    }
    if (!caller_shares_view(call->thread))
        return cover ? LET_THROUGH : EROFS;
    if (from != NULL && from->kind == COVER_LOCK)
        return answer_commit(warden, from, call);
    if (from != NULL && str_equal(from->path, call->source))
        return EBUSY;
    if (cover != NULL)
        return answer_covered(warden, cover, call);
    return is_on_lock ? answer_lock(warden, call) : on_protected(warden, call);
}

bool warden_answer(struct warden *warden, const struct write_call *call)
{
    const int result = decide(warden, call);
    if (result >= 0)
        intercept_answer(warden->listener, call, result);
    return result == LET_THROUGH;
}
