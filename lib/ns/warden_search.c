/* Keeps a cover on all that is guarded, and takes out what the command got past the warden. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/listing.h"
#include "base/path.h"
#include "base/units.h"
#include "ns/hiding.h"
#include "ns/host_file.h"
#include "ns/warden.h"
#include "ns/withheld.h"

enum {
    /* A file that the host replaces can go away between finding it and mounting on it. */
    MOST_TRIES = 64,
    /* An editor removes a file or moves it away, and then writes the new one. */
    SAVE_MS = 1000,
};

/* False, with errno set, if the file must be taken out and cannot be. */
static bool sift_file(struct warden *warden, const char *path, withheld_list *withheld)
{
    struct guards *guards = &warden->view->guards;
    const struct version nothing = {0};
    AUTO_VERSION struct version made = version_read(AT_FDCWD, path);
    if (made.mode == 0 || S_ISDIR(made.mode) || guards_protector(guards, path, false) == NULL)
        return true;
    AUTO_FREE char *directory = path_parent(path);
    if (guards_role(guards, path) == ROLE_SETTINGS && str_equal(path_base(path), "config") &&
        !strlist_has(&guards->made, directory))
        strlist_add(&guards->made, directory);
    const struct proposal proposal = {path, &nothing, &made, &nothing};
    AUTO_ADMISSION struct admission admission = {0};
    judge_admit(&warden->standins.judge, &proposal, &admission);
    if (admission.verdict == ADMIT_NONE || admission.dropped.count > 0)
        withheld_add(withheld, &proposal, AT_FDCWD, path);
    /* Even what is admitted gets a new inode, since the command may have the old one open. */
    const struct version merged = {made.mode, admission.merged};
    const struct version *versions[] = {
        [ADMIT_WHOLE] = &made, [ADMIT_MERGED] = &merged, [ADMIT_NONE] = &nothing};
    return version_replace(AT_FDCWD, path, versions[admission.verdict]) == 0;
}

static int sift(struct warden *warden, const char *top, bool is_made, struct error *error)
{
    AUTO_STRLIST struct strlist paths = {0};
    strlist_add(&paths, top);
    host_list(AT_FDCWD, top, SIZE_MAX, &paths);
    withheld_list withheld = {0};
    int result = 0;
    vec_each (path, &paths) {
        const struct cover *cover = covers_find(&warden->standins.covers, *path);
        if ((cover == NULL || cover->kind == COVER_HOLE) &&
            (is_made || blame_falls_on(&warden->blame, *path)) &&
            !sift_file(warden, *path, &withheld)) {
            error_set_errno(error, "cannot set aside %s, which the command made", *path);
            result = fail_advise(error, "remove it before you run anything there");
        }
    }
    for (size_t i = paths.count; withheld.count > 0 && i-- > 0;)
        host_remove(AT_FDCWD, paths.items[i], true);
    withheld_conclude(&withheld, &warden->standins.judge, top, &warden->standins.lines);
    return result;
}

static int lay(struct warden *warden, const struct guard *guard, mode_t type)
{
    struct standins *standins = &warden->standins;
    if (guard->kind == GUARD_HIDE)
        return hiding_cover(&standins->covers, guard);
    const bool is_shown =
        S_ISREG(type) && warden->view->guards.patterns.items[guard->pattern].role == ROLE_SETTINGS;
    const struct cover *cover =
        is_shown ? standin_add(standins, guard->path)
                 : covers_add(&standins->covers, guard->path, COVER_PROTECTED, type, NULL);
    /* Settings that are too large to show, or cannot be read, are not shown at all. */
    if (cover == NULL && is_shown && errno == EROFS)
        return hiding_cover(&standins->covers, guard);
    return cover ? 0 : -1;
}

static int cover_guard(struct warden *warden, const struct guard *guard, struct error *error)
{
    struct stat status;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (lstat(guard->path, &status) < 0) {
            if (listing_out_of_reach(guard->path))
                return 0;
            break;
        }
        if (lay(warden, guard, status.st_mode & S_IFMT) == 0)
            return 0;
        if (errno != ENOENT)
            break;
    }
    /* The view does not have it: it is not in a copy, or a directory on the way has moved. */
    if (errno == ENOENT || errno == ELOOP || errno == ENOTDIR)
        return 0;
    return fail_errno(error, "cannot guard %s", guard->path);
}

static bool is_covered(const struct warden *warden, const struct guard *guard)
{
    const struct cover *cover = covers_find(&warden->standins.covers, guard->path);
    if (cover == NULL || cover->kind == COVER_HOLE)
        return false;
    if (guard->kind == GUARD_HIDE)
        return cover->kind == COVER_HIDDEN || cover->placeholder;
    return cover->kind == COVER_HIDDEN || str_equal(cover->path, guard->path) ||
           warden->view->guards.patterns.items[guard->pattern].role != ROLE_SETTINGS;
}

/* Opens the holes above a path, or with NULL all. What is guarded in one is mounted after it. */
static void open_holes(struct warden *warden, const char *path)
{
    struct covers *covers = &warden->standins.covers;
    vec_each (hole, &warden->view->guards.holes) {
        struct cover *around = covers_find(covers, *hole);
        if ((path == NULL || path_below(path, *hole)) && around != NULL &&
            around->kind == COVER_PROTECTED && !str_equal(around->path, *hole))
            covers_open_hole(covers, around, *hole);
    }
}

static bool is_lifted(const struct warden *warden, const char *path)
{
    return strlist_has(&warden->lifted, path) && now_ms() < warden->lifted_until;
}

int warden_cover_found(struct warden *warden, const char *made, struct error *error)
{
    struct guards *guards = &warden->view->guards;
    struct error later;
    int result = 0;
    vec_each (guard, &guards->found) {
        open_holes(warden, guard->path);
        if (!covers_are_needed(warden->view, guard) || is_covered(warden, guard))
            continue;
        const bool is_made = made != NULL && path_below(guard->path, made) != NULL;
        const bool is_own = strlist_has(&guards->own_secrets, guard->path);
        const bool is_protected =
            guard->kind == GUARD_PROTECT || guards_protector(guards, guard->path, false) != NULL;
        if (is_protected && (is_made || warden->blame.has_called) &&
            !is_lifted(warden, guard->path) && warden_is_direct(warden->view, guard->path))
            result |= sift(warden, guard->path, is_made, result < 0 ? &later : error);
        if (guard->kind == GUARD_HIDE && is_own)
            continue;
        result |= cover_guard(warden, guard, result < 0 ? &later : error);
        if (guard->untracked_only && !strlist_has(&guards->doubted, guard->path))
            strlist_add(&guards->doubted, guard->path);
    }
    open_holes(warden, NULL);
    return result;
}

/* The host has taken it off: no command can. */
static void note_lifted(struct warden *warden, const char *path)
{
    if (now_ms() >= warden->lifted_until)
        strlist_free(&warden->lifted);
    if (!strlist_has(&warden->lifted, path))
        strlist_add(&warden->lifted, path);
    warden->lifted_until = now_ms() + SAVE_MS;
}

static void give_up(struct warden *warden, struct cover *cover, bool unmount)
{
    cover->placeholder = false;
    standin_conclude(&warden->standins, cover);
    covers_remove(&warden->standins.covers, cover, unmount);
    warden_want_search(warden, 0);
}

static int put_back(struct warden *warden, struct cover *cover, struct error *error)
{
    struct covers *covers = &warden->standins.covers;
    struct stat status;
    bool is_doubled = false;
    vec_each (other, &covers->list)
        is_doubled |= *other != cover && str_equal((*other)->path, cover->path);
    cover->placeholder = false;
    cover->unsettled = true;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (is_doubled || lstat(cover->path, &status) < 0 ||
            (status.st_mode & S_IFMT) != cover->type || cover->kind == COVER_LOCK ||
            (cover->kind == COVER_PROTECTED && S_ISDIR(cover->type)))
            break;
        if (cover_lay(covers, cover) == 0)
            return 0;
        if (errno != ENOENT && errno != ELOOP && errno != ENOTDIR)
            return fail_errno(error, "stopped the command: cannot guard %s again", cover->path);
    }
    /* The search covers whatever is there now. */
    give_up(warden, cover, false);
    return 0;
}

int warden_mend(struct warden *warden, struct error *error)
{
    struct covers *covers = &warden->standins.covers;
    warden->may_have_moved = false;
    for (size_t i = 0; i < covers->list.count;) {
        struct cover *cover = covers->list.items[i];
        AUTO_FREE char *before = str_copy(cover->path);
        const bool is_there = cover_locate(covers, cover);
        const bool is_renamed = !str_equal(path_base(before), path_base(cover->path));
        if (!is_there || is_renamed)
            note_lifted(warden, before);
        if (!str_equal(before, cover->path))
            warden_want_search(warden, 0);
        /* A secret stays hidden under any name. */
        if (is_renamed && cover->kind != COVER_HIDDEN)
            give_up(warden, cover, true);
        else if (!is_there && put_back(warden, cover, error) < 0)
            return -1;
        i += i < covers->list.count && covers->list.items[i] == cover;
    }
    return 0;
}

/* A new link on the way to a protected path would make that path mean the command's file. */
static void remove_redirections(struct warden *warden, const struct strlist *before)
{
    vec_each (link, &warden->view->guards.redirections) {
        if (strlist_has(before, *link) || !warden_is_direct(warden->view, *link) ||
            !blame_falls_on(&warden->blame, *link))
            continue;
        const struct version nothing = {0};
        AUTO_VERSION struct version made = version_read(AT_FDCWD, *link);
        withheld_list withheld = {0};
        withheld_add(&withheld, &(struct proposal){*link, &nothing, &made, &nothing}, AT_FDCWD,
                     *link);
        warden->standins.guards_changed |= host_remove(AT_FDCWD, *link, false) == 0;
        withheld_conclude(&withheld, &warden->standins.judge, *link, &warden->standins.lines);
    }
}

/* The host's git has checked it out or added it, so it is no secret. */
static void uncover_tracked(struct warden *warden)
{
    vec_each (path, &warden->view->guards.cleared) {
        struct cover *cover = covers_at(&warden->standins.covers, *path);
        if (cover != NULL && cover->kind == COVER_HIDDEN &&
            guards_judge(&warden->view->guards, *path, false) != GUARD_HIDE)
            covers_remove(&warden->standins.covers, cover, true);
    }
}

int warden_search(struct warden *warden, struct error *error)
{
    struct guards *guards = &warden->view->guards;
    const time_t recent = warden->blame.has_called ? warden->blame.since.tv_sec - 1 : 0;
    const size_t doubted = guards->doubted.count;
    AUTO_STRLIST struct strlist redirections = {0};
    strlist_add_all(&redirections, guards->redirections.items);
    struct error later;
    int result = warden_mend(warden, error);
    /* What a link leads to is not the command's plant, so the link goes before that is sifted. */
    const bool was_changed = warden->standins.guards_changed;
    int found;
    int tries = 0;
    do {
        warden->standins.guards_changed = false;
        found = guards_find(guards, recent, result < 0 ? &later : error);
        remove_redirections(warden, &redirections);
    } while (warden->standins.guards_changed && ++tries < MOST_TRIES);
    warden->standins.guards_changed = was_changed;
    result |= found;
    uncover_tracked(warden);
    result |= warden_cover_found(warden, NULL, result < 0 ? &later : error);
    blame_reset(&warden->blame);
    warden->search_at = 0;
    /* A file that the host's git has just checked out gets into the index a little later. */
    if (guards->doubted.count > doubted)
        warden_want_search(warden, warden->search_pause + 100);
    return result;
}
