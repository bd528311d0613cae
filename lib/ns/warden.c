#include "ns/warden.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/glob.h"
#include "base/packet.h"
#include "base/path.h"
#include "base/program.h"
#include "base/units.h"
#include "guard/git_guard.h"
#include "ns/own_proc.h"

enum {
    /* A command that ends sooner pays for no watches. */
    FIRST_SEARCH_MS = 10,
    LONGEST_CHECK_PAUSE_MS = 250,
    MOST_WATCHES_AT_ONCE = 64,
};

/* An event is polled for after the call that follows it, so it is never missed for that call. */

static void want(uint64_t *at, uint64_t delay)
{
    const uint64_t then = now_ms() + delay;
    if (*at == 0 || then < *at)
        *at = then;
}

void warden_want_search(struct warden *warden, uint64_t delay)
{
    want(&warden->search_at, delay);
}

static void want_check(struct warden *warden)
{
    warden->check_pause = 2;
    want(&warden->check_at, warden->check_pause);
}

bool warden_is_direct(const struct view *view, const char *path)
{
    const struct mount *entry = mounts_find(&view->plan->mounts, path);
    return entry != NULL && entry->kind == MOUNT_BIND && entry->writable;
}

static bool guards_writable_files(const struct plan *plan, const struct guards *guards)
{
    vec_each (entry, &plan->mounts) {
        if (entry->kind != MOUNT_BIND || !entry->writable)
            continue;
        vec_each (pattern, &guards->patterns) {
            if (pattern->kind != GUARD_NONE && pattern->role != ROLE_OWN &&
                glob_relate(pattern->glob, entry->path) != GLOB_UNRELATED)
                return true;
        }
    }
    return false;
}

bool warden_must_listen(const struct view *view)
{
    return guards_writable_files(view->plan, &view->guards);
}

/* In a copy no guard needs it, but a command should find /proc as it does without one. */
bool warden_hears_writes(const struct plan *plan, const struct guards *guards)
{
    return guards_writable_files(plan, guards) || (plan->copied && plan->guards.protects_git) ||
           plan_number(plan, KEY_ROOT, false);
}

static bool has_guards(const struct warden *warden)
{
    return warden->mounts >= 0;
}

int warden_start(struct warden *warden, struct error *error)
{
    struct view *view = warden->view;
    warden->standins.covers.view = view;
    warden->standins.judge.guards = &view->guards;
    warden->listener = warden->mounts = warden->watcher.fd = warden->writable_proc = -1;
    if (view->store < 0)
        return 0;
    /* Each cover takes a descriptor. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    AUTO_CLOSE int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (proc < 0 || fchdir(view->host) < 0 || chroot(".") < 0 || fchdir(proc) < 0 ||
        (warden->mounts = open("self/mountinfo", O_RDONLY | O_CLOEXEC)) < 0)
        return fail_errno(error, "cannot watch the mounts");
    /* Once the change that the covers make has been seen, any other is the host's. */
    if (warden_cover_found(warden, NULL, error) < 0)
        return -1;
    hints_watch(&warden->hints, &warden->standins.covers);
    poll(&(struct pollfd){warden->mounts, POLLPRI}, 1, 0);
    warden_want_search(warden, FIRST_SEARCH_MS + view->guards.search_ms);
    return warden_mend(warden, error);
}

/* Before the command's first change: notes what history holds, and starts to tell who does what. */
static void wake(struct warden *warden)
{
    warden->is_awake = true;
    judge_begin(&warden->standins.judge);
    if (warden->watcher.fd < 0)
        warden_watch(warden, MOST_WATCHES_AT_ONCE);
}

void warden_listen(struct warden *warden, int listener)
{
    warden->listener = listener;
    warden->guards_hosts_files = warden_must_listen(warden->view);
    if (listener < 0 && warden->guards_hosts_files) {
        wake(warden);
        blame_deafen(&warden->blame);
    }
}

static void disown(struct strlist *own, const char *path)
{
    vec_each (item, own) {
        if (str_equal(*item, path))
            **item = '\0';
    }
}

/* Whether a name that has appeared must be dealt with before anything else happens. */
static bool is_urgent(struct warden *warden, const char *path, uint32_t mask, bool claimed)
{
    struct guards *guards = &warden->view->guards;
    const bool is_directory = (mask & IN_ISDIR) != 0;
    struct stat status;
    if (guards_name_secret(guards, path)) {
        if (!claimed)
            disown(&guards->own_secrets, path);
        if (!strlist_has(&guards->own_secrets, path))
            return true;
    }
    if (git_is_telling_name(path_base(path))) {
        AUTO_FREE char *directory = path_parent(path);
        if (guards_repository(guards, directory) == NULL && git_is_directory(directory, NULL))
            return true;
    }
    if (guards_protector(guards, path, is_directory) != NULL)
        return lstat(path, &status) == 0;
    return guards_lead_through(guards, path) && lstat(path, &status) == 0 &&
           (S_ISLNK(status.st_mode) || (mask & IN_MOVED_TO));
}

static void on_event(void *context, const char *path, uint32_t mask)
{
    struct warden *warden = context;
    if (path == NULL) {
        warden_want_search(warden, 0);
        return;
    }
    const bool appeared = (mask & (IN_CREATE | IN_MOVED_TO)) != 0;
    /* In doubt, a secret is the host's and a protected file the command's. */
    const bool claimed = blame_is_claimed(&warden->blame, path);
    const bool blamed = appeared && blame_appearance(&warden->blame, path);
    struct cover *cover = covers_find(&warden->standins.covers, path);
    const bool is_covered = cover != NULL && cover->kind != COVER_HOLE;
    if (is_covered && cover->kind == COVER_PROTECTED) {
        cover->unsettled = true;
        want_check(warden);
    }
    if (!appeared || (is_covered && str_equal(cover->path, path)))
        return;
    const bool urgent = is_covered ? guards_name_secret(&warden->view->guards, path)
                                   : is_urgent(warden, path, mask, claimed);
    if (!urgent && !(mask & IN_ISDIR))
        return;
    warden->may_have_moved |= (mask & IN_MOVED_TO) != 0;
    warden_want_search(warden, urgent ? 0 : warden->search_pause + FIRST_SEARCH_MS);
    if (!blamed)
        strlist_add(&warden->blame.innocent, path);
    else if (mask & IN_MOVED_TO)
        strlist_add(&warden->blame.moved, path);
}

static void sync_unsettled(struct warden *warden, bool last)
{
    vec_each (cover, &warden->standins.covers.list) {
        if ((*cover)->unsettled || last)
            standin_sync(&warden->standins, *cover, last);
    }
}

static int search(struct warden *warden, struct error *error)
{
    warden->standins.guards_changed = false;
    const size_t watched = warden->watcher.directories.count;
    if (warden_search(warden, error) < 0)
        return -1;
    warden_watch(warden, WARDEN_MOST_WATCHES);
    /* Searches that nothing hurries take a tenth of the time at most. */
    warden->search_pause = 10 * warden->view->guards.search_ms + 100;
    /* Something may have come between the search and a new watch. */
    if (warden->watcher.directories.count > watched)
        warden_want_search(warden, warden->search_pause);
    return 0;
}

static void check(struct warden *warden)
{
    blame_check(&warden->blame);
    watcher_drain(&warden->watcher, on_event, warden);
    blame_retire(&warden->blame);
    sync_unsettled(warden, false);
    bool again = warden->blame.pending.count > 0;
    vec_each (cover, &warden->standins.covers.list)
        again |= (*cover)->unsettled;
    warden->check_pause = MIN(2 * warden->check_pause + 1, LONGEST_CHECK_PAUSE_MS);
    warden->check_at = again ? now_ms() + warden->check_pause : 0;
    if (warden->standins.guards_changed)
        warden_want_search(warden, FIRST_SEARCH_MS);
}

/* Brings the covers up to date with the host, for a command that is about to begin. */
static int begin(struct warden *warden, struct error *error)
{
    if (warden_mend(warden, error) < 0)
        return -1;
    check(warden);
    standins_restat(&warden->standins, false);
    return warden->search_at != 0 ? search(warden, error) : 0;
}

static int settle(struct warden *warden, struct error *error)
{
    if (!warden->is_awake) {
        standins_restat(&warden->standins, true);
        return 0;
    }
    int result = warden_mend(warden, error);
    /* The check writes the pointers by which the search finds new worktrees and submodules. */
    check(warden);
    struct error later;
    if (warden->blame.has_called || warden->standins.guards_changed)
        result |= warden_search(warden, result < 0 ? &later : error);
    warden->standins.guards_changed = false;
    sync_unsettled(warden, true);
    if (warden->standins.guards_changed)
        result |= warden_search(warden, result < 0 ? &later : error);
    struct covers *covers = &warden->standins.covers;
    for (size_t i = covers->list.count; i-- > 0;)
        standin_conclude(&warden->standins, covers->list.items[i]);
    standins_restat(&warden->standins, true);
    judge_forget(&warden->standins.judge);
    warden->is_awake = false;
    if (warden->blame.deaf)
        wake(warden);
    return result;
}

static int serve_holder(struct warden *warden, struct error *error)
{
    char request;
    if (read(warden->holder, &request, 1) != 1) {
        cleanup_close(&warden->holder);
        warden->holder = -1;
        return 0;
    }
    const int result = !has_guards(warden)       ? 0
                       : request == WARDEN_BEGIN ? begin(warden, error)
                                                 : settle(warden, error);
    struct text *lines = &warden->standins.lines;
    AUTO_TEXT struct text answer = {0};
    text_add_n(&answer, &(char){result < 0}, 1);
    text_add_n(&answer, text_string(lines), MIN(lines->length, WARDEN_LONGEST_ANSWER));
    text_truncate(lines, 0);
    send(warden->holder, answer.data, answer.length, MSG_NOSIGNAL | MSG_DONTWAIT);
    return result;
}

static int serve_call(struct warden *warden, struct error *error)
{
    /* What the host has made must have its cover before the command can touch it. */
    if (warden->blame.innocent.count > 0 && search(warden, error) < 0)
        return -1;
    if (warden->may_have_moved && warden_mend(warden, error) < 0)
        return -1;
    __attribute__((cleanup(call_free))) struct write_call call = {0};
    if (!intercept_take(warden->listener, warden->view->root, &call))
        return 0;
    if (hints_hear(&warden->hints, warden->view, &call)) {
        intercept_answer(warden->listener, &call, EPERM);
        return 0;
    }
    if (own_proc_answer(&warden->writable_proc, warden->listener, warden->view->plan, &call))
        return 0;
    const bool may_write = warden->guards_hosts_files && call.kind != CALL_CHDIR;
    if (may_write && !warden->is_awake)
        wake(warden);
    if (warden_answer(warden, &call)) {
        if (may_write)
            blame_note(&warden->blame, &call);
        intercept_continue(warden->listener, &call);
    }
    if (may_write)
        want_check(warden);
    return 0;
}

static void watch_guards(void *context, struct watch *watch)
{
    const struct warden *warden = context;
    watch_add(watch, warden->listener, POLLIN);
    watch_add(watch, warden->holder, POLLIN);
    watch_add(watch, warden->mounts, POLLPRI);
    watch_add(watch, warden->watcher.fd, POLLIN);
    watch_until(watch, warden->check_at);
    watch_until(watch, warden->search_at);
}

static bool is_due(uint64_t at)
{
    return at != 0 && at <= now_ms();
}

static int keep_guards(void *context, const struct watch *watch, struct error *error)
{
    struct warden *warden = context;
    if (watch_ready(watch, warden->mounts, POLLPRI)) {
        if (warden_mend(warden, error) < 0)
            return -1;
        want_check(warden);
    }
    if (watch_ready(watch, warden->watcher.fd, POLLIN))
        watcher_drain(&warden->watcher, on_event, warden);
    if (is_due(warden->check_at)) {
        if (warden->may_have_moved && warden_mend(warden, error) < 0)
            return -1;
        check(warden);
    }
    if ((is_due(warden->search_at) && search(warden, error) < 0) ||
        (watch_ready(watch, warden->holder, POLLIN) && serve_holder(warden, error) < 0))
        return -1;
    if (watch_events(watch, warden->listener) & POLLIN)
        return serve_call(warden, error);
    /* No process is left that could call. */
    if (watch_ready(watch, warden->listener, POLLIN)) {
        cleanup_close(&warden->listener);
        warden->listener = -1;
    }
    return 0;
}

struct part warden_part(struct warden *warden)
{
    return (struct part){warden, watch_guards, keep_guards};
}

int warden_finish(struct warden *warden, struct error *error)
{
    const int result = settle(warden, error);
    const int slow[] = {warden->watcher.fd, warden->hints.openings};
    for (size_t i = 0; i < COUNT_OF(slow); i++) {
        if (slow[i] > 0)
            packet_abandon(slow[i]);
    }
    AUTO_STRLIST struct strlist lines = {0};
    strlist_add_split(&lines, warden->standins.lines.data, '\n');
    vec_each (line, &lines)
        report("%s", *line);
    return result;
}
