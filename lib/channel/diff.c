#include "channel/diff.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/file_clock.h"
#include "base/path.h"

#define SECOND UINT64_C(1000000000)

enum level {
    LEVEL_SURE,
    /* The directory has changed since `unsure_from`. */
    LEVEL_CHANGED,
    /* It, or one above it, may have been moved here since then. */
    LEVEL_UNSURE,
};

struct comparison {
    const struct diff_scan *scan;
    struct diff *diff;
    struct notices *notices;
    /* Files with other names that look as they did. */
    VEC(struct difference) linked;
    bool has_changed_link;
    /* One for each open directory. */
    VEC(enum level) levels;
};

static bool is_late(const struct diff_scan *scan, const struct stamp *stamp)
{
    return scan->unsure_from != 0 && stamp->changed >= scan->unsure_from &&
           clock_nanoseconds(CLOCK_REALTIME) >= scan->unsure_from;
}

/* A directory that is moved into place changes, and so does its new parent. */
static void weigh(struct comparison *comparison, struct stamp *stamp, bool enters)
{
    const size_t depth = comparison->levels.count;
    const unsigned above = depth ? comparison->levels.items[depth - 1] : LEVEL_SURE;
    const bool late = is_late(comparison->scan, stamp);
    /* Where times are whole seconds, a second change could still leave the same one. */
    const bool is_fresh = stamp->changed % SECOND == 0 &&
                          stamp->changed + 2 * SECOND > clock_nanoseconds(CLOCK_REALTIME);
    if (late || is_fresh || above == LEVEL_UNSURE)
        stamp->inode = 0;
    if (late || above == LEVEL_UNSURE)
        stamp->digest = 0;
    if (enters)
        vec_push(&comparison->levels, above == LEVEL_UNSURE || (late && above == LEVEL_CHANGED)
                                          ? LEVEL_UNSURE
                                      : late ? LEVEL_CHANGED
                                             : LEVEL_SURE);
}

static bool can_enter(void *context, const struct walk_entry *entry)
{
    (void)context;
    return faccessat(entry->directory, entry->name, R_OK | X_OK, 0) == 0;
}

static int leave(void *context, struct error *error)
{
    (void)error;
    ((struct comparison *)context)->levels.count--;
    return 0;
}

static int visit(void *context, const struct walk_entry *entry, struct error *error)
{
    (void)error;
    struct comparison *comparison = context;
    const struct diff_scan *scan = comparison->scan;
    const mode_t mode = entry->status.st_mode;
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode) && !S_ISFIFO(mode))
        return 0;
    struct known *known = ledger_find(&comparison->diff->ledger, entry->below);
    struct stamp stamp = stamp_of(&entry->status);
    const bool differs = !known_holds(known, entry->directory, entry->name, &stamp) ||
                         known->stamp.linked != stamp.linked;
    if (differs && *entry->below && scan->admit && !scan->admit(scan->context, entry)) {
        notices_recheck(comparison->notices, entry->below, RECHECK_WITH_OTHERS);
        return WALK_SKIP;
    }
    if (known != NULL)
        known->marked = false;
    if (differs)
        stamp = stamp_read(entry->directory, entry->name, entry->below, &entry->status);
    const bool enters = S_ISDIR(mode) && entry->depth <= DEEPEST_PATH &&
                        (scan->enter ? scan->enter : can_enter)(scan->context, entry);
    weigh(comparison, &stamp, enters);
    if (differs)
        vec_push(&comparison->diff->present, (struct difference){str_copy(entry->below), stamp});
    else if (stamp.linked)
        vec_push(&comparison->linked, (struct difference){str_copy(entry->below), stamp});
    comparison->has_changed_link |= differs && (stamp.linked || (known && known->stamp.linked));
    if (enters)
        notices_watch(comparison->notices, entry->path, entry->below, &entry->status);
    return enters ? 0 : WALK_SKIP;
}

static void forget(struct difference *items, size_t *count)
{
    while (*count > 0)
        free(items[--*count].below);
}

static int compare_all(struct comparison *comparison, struct error *error)
{
    forget(comparison->diff->present.items, &comparison->diff->present.count);
    forget(comparison->linked.items, &comparison->linked.count);
    vec_each (known, &comparison->diff->ledger.known)
        known->marked = true;
    return walk_tree(comparison->scan->root, &(struct walker){visit, leave, comparison}, error);
}

/* Marks what the ledger has at and below the paths. */
static void mark_parts(struct ledger *ledger, const struct strlist *paths)
{
    bool has_directory = false;
    vec_each (path, paths) {
        struct known *known = ledger_find(ledger, *path);
        if (known != NULL) {
            known->marked = true;
            has_directory |= S_ISDIR(known->stamp.mode);
        }
    }
    if (!has_directory)
        return;
    /* Most entries follow one of the same directory. */
    AUTO_TEXT struct text parent = {0};
    bool is_below = false;
    vec_each (known, &ledger->known) {
        const size_t length = (size_t)(path_base(known->path) - known->path);
        if (length != parent.length || memcmp(known->path, text_string(&parent), length) != 0) {
            text_truncate(&parent, 0);
            text_add_n(&parent, known->path, length);
            AUTO_FREE char *above = str_copy(text_string(&parent));
            is_below = false;
            for (char *slash; !is_below && (slash = strrchr(above, '/')) != NULL;) {
                *slash = '\0';
                const struct known *directory = ledger_find(ledger, above);
                is_below = directory != NULL && directory->marked;
            }
        }
        known->marked |= is_below;
    }
}

/* Compares only the paths that inotify has named. Gives 1 if the whole tree must be compared. */
static int compare_parts(struct comparison *comparison, struct error *error)
{
    const char *root = comparison->scan->root;
    mark_parts(&comparison->diff->ledger, &comparison->notices->paths);
    AUTO_CLOSE int top = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    vec_each (path, &comparison->notices->paths) {
        AUTO_FREE char *above = str_format("./%.*s", (int)(path_base(*path) - *path), *path);
        AUTO_CLOSE int parent =
            open_resolving(top, above, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
        if (parent < 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
            return 1;
        if (parent >= 0 &&
            walk_part(root, *path, parent, &(struct walker){visit, leave, comparison}, error) < 0)
            return -1;
    }
    return comparison->has_changed_link;
}

static int by_inode(const void *a, const void *b)
{
    const uint64_t one = *(const uint64_t *)a, other = *(const uint64_t *)b;
    return (one > other) - (one < other);
}

static void add_other_names(struct comparison *comparison)
{
    VEC(uint64_t) inodes = {0};
    vec_each (difference, &comparison->diff->present) {
        if (difference->stamp.linked)
            vec_push(&inodes, difference->stamp.inode);
    }
    if (inodes.count > 0)
        qsort(inodes.items, inodes.count, sizeof(uint64_t), by_inode);
    vec_each (name, &comparison->linked) {
        if (inodes.count > 0 &&
            bsearch(&name->stamp.inode, inodes.items, inodes.count, sizeof(uint64_t), by_inode))
            vec_push(&comparison->diff->present,
                     (struct difference){str_copy(name->below), name->stamp});
        /* A write through a name outside the tree is never heard of. */
        notices_recheck(comparison->notices, name->below, RECHECK_ALWAYS);
    }
    free(inodes.items);
}

static int by_path(const void *a, const void *b)
{
    return path_compare(((const struct difference *)a)->below,
                        ((const struct difference *)b)->below);
}

static void conclude(struct comparison *comparison)
{
    struct diff *diff = comparison->diff;
    add_other_names(comparison);
    vec_each (known, &diff->ledger.known) {
        if (known->marked && known->stamp.mode != 0)
            vec_push(&diff->gone, (struct difference){str_copy(known->path)});
    }
    if (diff->gone.count > 0)
        qsort(diff->gone.items, diff->gone.count, sizeof(struct difference), by_path);
    vec_each (difference, &diff->gone)
        notices_recheck(comparison->notices, difference->below, RECHECK_ALWAYS);
    vec_each (difference, &diff->present)
        notices_recheck(comparison->notices, difference->below, RECHECK_ALWAYS);
}

int diff_find(const struct diff_scan *scan, struct diff *diff, struct error *error)
{
    AUTO_NOTICES struct notices notices;
    notices_begin(&notices, scan->notifier, scan->root);
    struct comparison comparison = {scan, diff, &notices};
    int result = 0;
    if (notices.everything || notices.paths.count > 0) {
        if (scan->ledger >= 0 && (ledger_load(&diff->ledger, scan->ledger, error) < 0 ||
                                  ledger_compact(&diff->ledger, scan->ledger, error) < 0))
            return -1;
        result = notices.everything ? 1 : compare_parts(&comparison, error);
        if (result > 0)
            result = compare_all(&comparison, error);
    }
    if (result == 0) {
        conclude(&comparison);
        notices_end(&notices);
    }
    forget(comparison.linked.items, &comparison.linked.count);
    free(comparison.linked.items);
    free(comparison.levels.items);
    return result;
}

void diff_free(struct diff *diff)
{
    ledger_free(&diff->ledger);
    forget(diff->present.items, &diff->present.count);
    forget(diff->gone.items, &diff->gone.count);
    free(diff->present.items);
    free(diff->gone.items);
}

void diff_note(const struct diff *diff, uint64_t arrived, struct text *records)
{
    vec_each (difference, &diff->gone)
        ledger_note(records, difference->below, NULL);
    vec_each (difference, &diff->present) {
        struct stamp stamp = difference->stamp;
        stamp.arrived = arrived;
        ledger_note(records, difference->below, &stamp);
    }
}
