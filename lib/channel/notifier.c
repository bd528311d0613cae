/*
 * The file holds records of a number, a path and a NUL. The number is a watch's, or an enum
 * recheck, or GIVEN_UP.
 */
#include "channel/notifier.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/path.h"

enum {
    GIVEN_UP = -3,
    EVENTS = IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE |
             IN_EXCL_UNLINK | IN_ONLYDIR | IN_DONT_FOLLOW,
    USUAL_LIMIT = 8192,
    ZFS_MAGIC = 0x2fc12fc1,
};

struct watched_directory {
    int32_t number;
    /* NULL once the directory has gone. */
    char *below;
};

struct notifier notifier_open(int memory)
{
    return (struct notifier){inotify_init1(IN_NONBLOCK | IN_CLOEXEC), memory};
}

void notifier_close(struct notifier *notifier)
{
    cleanup_close(&notifier->inotify);
    cleanup_close(&notifier->memory);
    *notifier = (struct notifier){-1, -1};
}

/* Nobody is told of what another machine writes. */
static bool is_local(const char *root)
{
    static const unsigned long types[] = {
        EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,     F2FS_SUPER_MAGIC,
        TMPFS_MAGIC,      ZFS_MAGIC,       OVERLAYFS_SUPER_MAGIC,
    };
    struct statfs system;
    const bool known = statfs(root, &system) == 0;
    for (size_t i = 0; known && i < COUNT_OF(types); i++) {
        if ((unsigned long)system.f_type == types[i])
            return true;
    }
    return false;
}

/* The user's editor needs watches too. */
static size_t share_of_watches(void)
{
    struct error unknown;
    AUTO_TEXT struct text limit = {0};
    if (file_read(AT_FDCWD, "/proc/sys/fs/inotify/max_user_watches", 64, &limit, &unknown) < 0)
        return USUAL_LIMIT / 4;
    return strtoul(text_string(&limit), NULL, 10) / 4;
}

static int by_number(const void *a, const void *b)
{
    const int32_t one = *(const int32_t *)a, other = *(const int32_t *)b;
    return (one > other) - (one < other);
}

static struct watched_directory *find_watch(const struct notices *notices, int32_t number)
{
    return notices->watches.count == 0
               ? NULL
               : bsearch(&number, notices->watches.items, notices->watches.count,
                         sizeof(struct watched_directory), by_number);
}

static void add_record(struct text *records, int32_t number, const char *below)
{
    text_add_n(records, &number, sizeof(number));
    text_add_n(records, below, strlen(below) + 1);
}

void notifier_recheck(const struct notifier *notifier, const char *below)
{
    AUTO_TEXT struct text record = {0};
    add_record(&record, RECHECK_ALWAYS, below);
    if (lseek(notifier->memory, 0, SEEK_END) < 0 ||
        write_all(notifier->memory, record.data, record.length) < 0)
        (void)!ftruncate(notifier->memory, 0);
}

static void recall(struct notices *notices, struct strlist *with_others)
{
    const int memory = notices->notifier->memory;
    AUTO_TEXT struct text records = {0};
    notices->is_blind = lseek(memory, 0, SEEK_SET) < 0 ||
                        read_all(memory, SIZE_MAX / 2, &records) < 0 || ftruncate(memory, 0) < 0;
    struct cursor cursor = cursor_over(records.data, records.length);
    for (const uint8_t *bytes; (bytes = cursor_take(&cursor, sizeof(int32_t))) != NULL;) {
        int32_t number;
        memcpy(&number, bytes, sizeof(number));
        const char *below = cursor_string(&cursor);
        if (below == NULL || number == GIVEN_UP)
            notices->is_blind = true;
        else if (number > 0)
            vec_push(&notices->watches, (struct watched_directory){number, str_copy(below)});
        else
            strlist_add(number == RECHECK_ALWAYS ? &notices->paths : with_others, below);
    }
}

static void take_event(struct notices *notices, const struct inotify_event *event)
{
    struct watched_directory *watch = find_watch(notices, event->wd);
    if (watch == NULL || watch->below == NULL) {
        notices->everything |= (event->mask & IN_Q_OVERFLOW) != 0;
    } else if (event->mask & IN_IGNORED) {
        cleanup_free(&watch->below);
        watch->below = NULL;
    } else if (event->len > 0) {
        strlist_adopt(&notices->paths,
                      str_format("%s%s%s", watch->below, *watch->below ? "/" : "", event->name));
    } else {
        notices->everything |= *watch->below == '\0';
    }
}

static void take_events(struct notices *notices)
{
    _Alignas(struct inotify_event) char block[16384];
    /* A command that writes without a pause must not keep this going. */
    for (int blocks = 0; blocks < 1024; blocks++) {
        const ssize_t length = read(notices->notifier->inotify, block, sizeof(block));
        if (length <= 0)
            return;
        for (ssize_t at = 0; at < length;) {
            const struct inotify_event *event = (const void *)(block + at);
            take_event(notices, event);
            at += (ssize_t)(sizeof(*event) + event->len);
        }
    }
    notices->everything = true;
}

static int by_path(const void *a, const void *b)
{
    return path_compare(*(char *const *)a, *(char *const *)b);
}

static void keep_topmost(struct strlist *paths)
{
    if (paths->count == 0)
        return;
    qsort(paths->items, paths->count, sizeof(char *), by_path);
    struct strlist kept = {0};
    vec_each (path, paths) {
        if (kept.count == 0 || !path_below(*path, kept.items[kept.count - 1]))
            strlist_add(&kept, *path);
    }
    strlist_free(paths);
    *paths = kept;
}

void notices_begin(struct notices *notices, const struct notifier *notifier, const char *root)
{
    struct stat status;
    *notices = (struct notices){.everything = true, .is_blind = true};
    if (notifier == NULL || notifier->inotify < 0 || notifier->memory < 0 ||
        stat(root, &status) < 0 || !is_local(root))
        return;
    notices->notifier = notifier;
    notices->device = status.st_dev;
    notices->most_watches = share_of_watches();
    AUTO_STRLIST struct strlist with_others = {0};
    recall(notices, &with_others);
    if (notices->is_blind)
        return;
    /* The same directory gives the same number. */
    const struct watched_directory *top =
        find_watch(notices, inotify_add_watch(notifier->inotify, root, EVENTS));
    notices->everything = top == NULL || *top->below != '\0';
    take_events(notices);
    notices->everything |= strlist_has(&notices->paths, "");
    const bool has_others = notices->everything || notices->paths.count > 0;
    vec_each (path, &with_others) {
        if (has_others)
            strlist_add(&notices->paths, *path);
        else
            notices_recheck(notices, *path, RECHECK_WITH_OTHERS);
    }
    keep_topmost(&notices->paths);
}

void notices_watch(struct notices *notices, const char *path, const char *below,
                   const struct stat *status)
{
    notices->is_blind |=
        status->st_dev != notices->device || notices->watches.count >= notices->most_watches;
    if (notices->is_blind)
        return;
    const int number = inotify_add_watch(notices->notifier->inotify, path, EVENTS);
    struct watched_directory *known = find_watch(notices, number);
    const size_t count = notices->watches.count;
    if (known != NULL) {
        free(known->below);
        known->below = str_copy(below);
    } else if (number > 0) {
        vec_push(&notices->watches, (struct watched_directory){number, str_copy(below)});
        if (count > 0 && notices->watches.items[count - 1].number > number)
            qsort(notices->watches.items, count + 1, sizeof(*known), by_number);
    } else if (errno == ENOSPC || errno == ENOMEM) {
        notices->is_blind = true;
    } else {
        notices_recheck(notices, below, RECHECK_ALWAYS);
    }
}

void notices_recheck(struct notices *notices, const char *below, enum recheck when)
{
    if (!notices->is_blind)
        add_record(&notices->rechecks, when, below);
}

void notices_end(struct notices *notices)
{
    if (notices->notifier == NULL)
        return;
    struct text *records = &notices->rechecks;
    if (notices->is_blind) {
        text_truncate(records, 0);
        add_record(records, GIVEN_UP, "");
    }
    vec_each (watch, &notices->watches) {
        if (notices->is_blind)
            inotify_rm_watch(notices->notifier->inotify, watch->number);
        else if (watch->below != NULL)
            add_record(records, watch->number, watch->below);
    }
    const int memory = notices->notifier->memory;
    if (lseek(memory, 0, SEEK_SET) < 0 || write_all(memory, records->data, records->length) < 0)
        (void)!ftruncate(memory, 0);
}

void notices_free(struct notices *notices)
{
    strlist_free(&notices->paths);
    vec_each (watch, &notices->watches)
        free(watch->below);
    free(notices->watches.items);
    text_free(&notices->rechecks);
}
