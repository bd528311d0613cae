#include "ns/hints.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/glob.h"
#include "base/path.h"
#include "chain/walls.h"
#include "ns/caller.h"
#include "plan/caches.h"

enum {
    /* Watches count against a limit that the user's editor shares. */
    MOST_WATCHED = 64
};

static bool is_named(const struct plan *plan, const struct telling_call *call)
{
    vec_each (rule, &plan->rules) {
        if ((rule->key == KEY_SYSCALL_ALLOW || rule->key == KEY_SYSCALL_DENY) &&
            (str_equal(rule->value, call->name) || str_equal(rule->value, call->group)))
            return true;
    }
    return false;
}

unsigned hints_calls_to_refuse(const struct plan *plan)
{
    unsigned refused = 0;
    if (plan_number(plan, KEY_ON_VIOLATION, VIOLATION_ERRNO) != VIOLATION_ERRNO)
        return 0;
    for (size_t i = 0; i < TELLING_CALLS; i++)
        refused |= is_named(plan, &telling_calls[i]) ? 0 : 1U << i;
    return refused;
}

void hints_hand_on(unsigned refused)
{
    AUTO_STRLIST struct strlist names = {0};
    for (size_t i = 0; i < TELLING_CALLS; i++) {
        if (refused & 1U << i)
            strlist_add(&names, telling_calls[i].name);
    }
    note_set_list(NOTE_REFUSED_CALLS, &names);
}

/* The toolchains' own settings, and git's exclude file, have covers that stand for them well. */
static bool hides_secret(const struct guards *guards, const struct cover *cover)
{
    if (cover->kind != COVER_HIDDEN)
        return false;
    const struct guard *guard = guards_cover(guards, cover->path, GUARD_HIDE);
    const struct rule *rule = guard ? guards->patterns.items[guard->pattern].rule : NULL;
    return rule != NULL && guard->shown == NULL &&
           (rule->key == KEY_HIDE_UNTRACKED || !rule_is_built_in(rule));
}

void hints_watch(struct hints *hints, const struct covers *covers)
{
    vec_each (cover, &covers->list) {
        if (!hints->is_wanted || hints->hidden.count == MOST_WATCHED ||
            !hides_secret(&covers->view->guards, *cover))
            continue;
        if (hints->openings == 0)
            hints->openings = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        AUTO_FREE char *file = str_format("self/fd/%d", (*cover)->fd);
        /* The kernel numbers watches from 1. */
        if (inotify_add_watch(hints->openings, file, IN_OPEN | IN_ONESHOT) > 0)
            strlist_add(&hints->hidden, (*cover)->path);
    }
}

/* From a subdirectory, the rest of the work tree and its repository are read-only. */
static bool is_projects(const struct plan *plan, const char *path)
{
    const struct grant *grant = grants_find(&plan->grants, path, ACCESS_READ);
    return !str_equal(plan->places.project, plan->places.workspace) &&
           (path_below(path, plan->places.project) ||
            (grant && grant->rule && str_equal(grant->rule->value, "${CORDON_PROJECT}")));
}

/* A name with a dot there is some tool's settings, and no place to send a command to. */
static bool is_beside_project(const struct plan *plan, const char *path)
{
    AUTO_FREE char *parent = path_parent(plan->places.project);
    const char *name = path_below(path, parent);
    return name != NULL && *name != '\0' && *name != '.' && strchr(name, '/') == NULL &&
           !str_list_has("/,/tmp,/dev/shm", ',', parent);
}

/* What programs write only to be faster the next time. */
static bool is_optional(const struct write_call *call)
{
    return strstr(call->path, "/__pycache__") || strstr(call->path, "/.pytest_cache") ||
           strstr(call->path, "/pytest-cache-files-") ||
           (str_equal(path_base(call->path), "index.lock") &&
            caller_has_argument(call->thread, "status,diff,describe"));
}

/* The kernel is about to refuse a write to a read-only mount. Elsewhere this makes no call. */
static void note_write(struct hints *hints, const struct view *view, const struct write_call *call)
{
    const struct plan *plan = view->plan;
    const struct mount *holder = mounts_find(&plan->mounts, call->path);
    /* In /tmp, the way to the project is read-only too. */
    const bool is_writable = holder != NULL && holder->writable && holder->kind != MOUNT_TEMPORARY;
    if (is_writable || call->kind == CALL_CHDIR || plan->places.project == NULL ||
        !(mount_is_hosts(holder) ? is_projects : is_beside_project)(plan, call->path))
        return;
    struct stat status;
    const bool exists = fstatat(view->root, call->path + 1, &status, AT_SYMLINK_NOFOLLOW) == 0;
    const bool is_refused =
        exists ? call->kind != CALL_MKDIR && (S_ISREG(status.st_mode) || call->kind != CALL_OPEN)
               : call_makes_name(call);
    if (!is_refused || is_optional(call))
        return;
    free(hints->unwritten);
    hints->unwritten = str_copy(call->path);
}

bool hints_hear(struct hints *hints, const struct view *view, const struct write_call *call)
{
    const struct plan *plan = view->plan;
    if (call->kind == CALL_TELLING) {
        hints->called |= 1U << call->flags;
        return true;
    }
    const bool changes_user = call->kind == CALL_SETUID && call->flags != 0 && call->flags != -1;
    if (changes_user)
        hints->second_user = (uid_t)call->flags;
    hints->wants_device |= call->kind == CALL_MKDEV;
    if (changes_user || call->kind == CALL_MKDEV)
        return true;
    if (hints->is_wanted && call->path != NULL)
        note_write(hints, view, call);
    const char *scratch = plan->places.scratch;
    const char *below =
        hints->is_wanted && scratch && call->path ? path_below(call->path, scratch) : NULL;
    for (size_t i = 0; below != NULL && i < package_cache_count; i++)
        hints->caches |= path_below(below, package_caches[i].inside) ? 1U << i : 0;
    return false;
}

static void collect_calls(const struct hints *hints, struct strlist *lines)
{
    for (size_t i = 0; i < TELLING_CALLS; i++) {
        const struct telling_call *call = &telling_calls[i];
        if (!(hints->called & 1U << i))
            continue;
        AUTO_FREE char *cure = str_equal(call->group, "@debug")
                                   ? str_copy("-p debug")
                                   : str_format("--allow-syscall %s", call->group);
        strlist_adopt(lines, str_format("refused the system call %s; `cordon %s` allows it",
                                        call->name, cure));
    }
}

static void collect_hidden(const struct hints *hints, const struct plan *plan,
                           struct strlist *lines)
{
    struct inotify_event event;
    while (hints->openings > 0 && read(hints->openings, &event, sizeof(event)) == sizeof(event)) {
        if (!(event.mask & IN_OPEN) || event.wd < 1 || (size_t)event.wd > hints->hidden.count)
            continue;
        const char *path = hints->hidden.items[event.wd - 1];
        const char *below = path_below(path, plan->places.directory);
        const char *name = below && *below && *below != '-' && *below != '~' ? below : path;
        AUTO_TEXT struct text glob = {0};
        glob_add_literal(&glob, name);
        struct text line = {0};
        text_addf(&line, "the command opened %s, which is hidden; `cordon --unhide ", name);
        text_add_shell(&line, glob.data);
        text_add(&line, "` shows it");
        strlist_adopt(lines, text_take(&line));
    }
}

/* It never advises the project's parent, which may hold every other project. */
static void collect_unwritten(const struct hints *hints, const struct view *view,
                              struct strlist *lines)
{
    const char *path = hints->unwritten;
    if (path == NULL)
        return;
    struct text line = {0};
    text_addf(&line, "the command could not write %s, which is outside the workspace; ", path);
    if (mount_is_hosts(mounts_find(&view->plan->mounts, path))) {
        text_add(&line, "`cordon --workspace ");
        text_add_shell(&line, view->plan->places.project);
    } else {
        if (faccessat(view->host, path + 1, F_OK, 0) < 0)
            text_add(&line, "make it first, and ");
        text_add(&line, "`cordon --rw ");
        text_add_shell(&line, path);
    }
    text_add(&line, "` allows it");
    strlist_adopt(lines, text_take(&line));
}

/* With a gate, a tool writes its cache because it has fetched something. */
static void collect_caches(const struct hints *hints, const struct plan *plan,
                           struct strlist *lines)
{
    for (size_t i = 0; i < package_cache_count; i++) {
        if (!(hints->caches & 1U << i) || note_has(NOTE_GATE) ||
            plan_number(plan, KEY_CACHES, false))
            continue;
        AUTO_FREE char *hosts = package_cache_find(&package_caches[i]);
        if (hosts == NULL)
            continue;
        strlist_adopt(lines,
                      str_format("%s looked for packages, and your own cache is out of view; "
                                 "`cordon -p caches` lends it",
                                 package_caches[i].tool));
        return;
    }
}

/* /proc/net/snmp has, for each protocol, a line of names and one of numbers. */
static bool has_counted(const char *table, const char *name)
{
    const char *found = strstr(table, name);
    const char *numbers = found ? strchr(found, '\n') : NULL;
    for (const char *c = found; numbers != NULL && c >= table && *c != '\n'; c--)
        numbers = *c == ' ' ? strchr(numbers + 1, ' ') : numbers;
    return numbers != NULL && strtoull(numbers, NULL, 10) > 0;
}

/* The kernel counts what it could not route, and what went to a resolver on the loopback. */
static void collect_network(const struct view *view, struct strlist *lines)
{
    AUTO_TEXT struct text table = {0};
    AUTO_TEXT struct text resolver = {0};
    struct error absent;
    if (file_read(AT_FDCWD, "self/net/snmp", 1 << 16, &table, &absent) < 0)
        return;
    /* In an image the command could have put a FIFO there. */
    AUTO_CLOSE int fd = open_resolving(view->root, "/etc/resolv.conf",
                                       O_RDONLY | O_NONBLOCK | O_CLOEXEC, RESOLVE_IN_ROOT);
    const bool is_local = fd >= 0 && read_all(fd, 1 << 16, &resolver) == 0 &&
                          strstr(text_string(&resolver), "nameserver 127.") != NULL;
    if (has_counted(table.data, " OutNoRoutes") ||
        (is_local && has_counted(table.data, " NoPorts")))
        strlist_add(lines, "the command tried the network, and has none; `cordon --trace` names "
                           "the hosts to allow");
}

void hints_collect(struct hints *hints, const struct view *view, struct strlist *lines)
{
    collect_calls(hints, lines);
    collect_unwritten(hints, view, lines);
    collect_caches(hints, view->plan, lines);
    collect_hidden(hints, view->plan, lines);
    if (hints->is_cut_off && lines->count == 0)
        collect_network(view, lines);
}

void hints_collect_for_root(const struct hints *hints, struct strlist *lines)
{
    if (hints->second_user != 0)
        strlist_adopt(
            lines,
            str_format("a program could not become user %u, and its part may be missing; "
                       "a second user needs `cordon --vm`, or `fcsnap create` to keep the result",
                       hints->second_user));
    if (hints->wants_device)
        strlist_add(lines, "a program could not make a device; that needs `cordon --vm`");
}
