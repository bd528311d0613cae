#include "store/inventory.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "store/size.h"

enum {
    LARGEST_ENVIRONMENT = 8 << 20
};

/* Anybody could have made a directory of that name in a shared place. The user may have a link. */
static bool is_own(const char *path)
{
    struct stat link, status;
    return lstat(path, &link) == 0 && link.st_uid == geteuid() && stat(path, &status) == 0 &&
           S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

static void find_directories(const struct kind *kind, struct strlist *directories)
{
    AUTO_STRLIST struct strlist tops = {0};
    AUTO_STRLIST struct strlist names = {0};
    dirs_of_area(kind->area, &tops);
    strlist_add_split(&names, kind->directories, ',');
    vec_each (top, &tops) {
        vec_each (name, &names) {
            AUTO_FREE char *path = path_join(*top, *name);
            AUTO_FREE char *real = is_own(*top) && is_own(path) ? realpath(path, NULL) : NULL;
            if (real != NULL && !strlist_has(directories, real))
                strlist_add(directories, real);
        }
    }
}

static void add_items(inventory *items, const struct kind *kind, const char *directory)
{
    struct error ignored;
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(AT_FDCWD, directory, &names, &ignored) < 0)
        return;
    /* A note stands for its item, which the user may have removed. */
    vec_each (name, &names) {
        char *suffix = strchr(*name, '.');
        if (suffix != NULL && str_list_has(kind->notes, ',', suffix))
            *suffix = '\0';
    }
    strlist_sort(&names);
    vec_each (name, &names) {
        if (fnmatch(kind->pattern, *name, 0) != 0)
            continue;
        struct item item = {kind, path_join(directory, *name), kind->level};
        if (kind->judge != NULL)
            kind->judge(&item);
        vec_push(items, item);
    }
}

void inventory_take(inventory *items, enum level level)
{
    for (const struct kind *kind = kinds; kind->title != NULL; kind++) {
        if (kind->level > level && (kind->judge == NULL || kind->level == LEVEL_NEVER))
            continue;
        AUTO_STRLIST struct strlist directories = {0};
        find_directories(kind, &directories);
        vec_each (directory, &directories)
            add_items(items, kind, *directory);
    }
}

void inventory_measure(inventory *items)
{
    vec_each (item, items)
        item->is_larger = !size_of_tree(item->path, &item->bytes);
}

/* A command under llwrap alone has no parent to hold a lock, but its variables name its scratch. */
static void find_in_environments(inventory *items, enum level level)
{
    struct error ignored;
    AUTO_STRLIST struct strlist processes = {0};
    bool wanted = false;
    vec_each (item, items)
        wanted |= item->kind->in_environment && item->level <= level;
    if (!wanted || directory_list(AT_FDCWD, "/proc", &processes, &ignored) < 0)
        return;
    vec_each (process, &processes) {
        AUTO_FREE char *path = str_format("/proc/%s/environ", *process);
        AUTO_TEXT struct text variables = {0};
        if (!isdigit((unsigned char)**process) ||
            file_read(AT_FDCWD, path, LARGEST_ENVIRONMENT, &variables, &ignored) < 0)
            continue;
        vec_each (item, items) {
            if (item->kind->in_environment && item->level <= level && !item->in_use)
                item->in_use = memmem(text_string(&variables), variables.length, item->path,
                                      strlen(item->path)) != NULL;
        }
    }
}

/* Sets errno only: EWOULDBLOCK if a run has the lock, and ENOENT if there is nothing to lock. */
static int take_lock(const struct item *item, bool may_make)
{
    AUTO_FREE char *path = str_format("%s%s", item->path, item->kind->lock);
    const int how = *item->kind->lock == '\0' ? O_RDONLY : O_RDWR | (may_make ? O_CREAT : 0);
    AUTO_CLOSE int fd = open(path, how | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    struct stat locked, named;
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &locked) < 0 ||
        lstat(path, &named) < 0)
        return -1;
    errno = EWOULDBLOCK;
    return locked.st_ino == named.st_ino ? fd_take(&fd) : -1;
}

void inventory_find_users(inventory *items)
{
    find_in_environments(items, LEVEL_ALL);
    vec_each (item, items) {
        if (item->kind->lock == NULL)
            continue;
        AUTO_CLOSE int lock = take_lock(item, false);
        item->in_use |= lock < 0 && errno == EWOULDBLOCK;
    }
}

/*
 * Takes a directory out of the way in one step, so that no run waits for its removal or finds half
 * of it. The new name is that of a killed run's directory, which the next sweep would finish.
 */
static int move_aside(struct item *item, struct error *error)
{
    struct stat status;
    uint32_t number;
    if (lstat(item->path, &status) == 0 && S_ISDIR(status.st_mode) &&
        getrandom(&number, sizeof(number), 0) == sizeof(number)) {
        AUTO_FREE char *parent = path_parent(item->path);
        AUTO_FREE char *aside = str_format("%s/run-%06x", parent, number & 0xffffff);
        /* It must open to be locked. */
        (void)!fchmodat(AT_FDCWD, item->path, 0700, AT_SYMLINK_NOFOLLOW);
        if (renameat2(AT_FDCWD, item->path, AT_FDCWD, aside, RENAME_NOREPLACE) == 0 ||
            (errno == EINVAL && rename(item->path, aside) == 0)) {
            item->aside = str_copy(aside);
            return 0;
        }
    }
    /* A full disk can refuse even a new name. */
    return tree_remove(AT_FDCWD, item->path, error);
}

static int withdraw(struct item *item, enum level level, struct error *error)
{
    const struct kind *kind = item->kind;
    AUTO_CLOSE int lock = kind->lock ? take_lock(item, true) : -1;
    if (kind->lock != NULL && lock < 0) {
        item->in_use = errno == EWOULDBLOCK;
        item->removed = errno == ENOENT;
        return item->in_use || item->removed ? 0 : fail_errno(error, "cannot lock %s", item->path);
    }
    /* Measuring takes time, in which a workspace can come back. */
    if (kind->judge != NULL)
        kind->judge(item);
    if (item->level > level)
        return 0;
    if (move_aside(item, error) < 0)
        return -1;
    AUTO_STRLIST struct strlist suffixes = {0};
    strlist_add_split(&suffixes, kind->notes, ',');
    vec_each (suffix, &suffixes) {
        AUTO_FREE char *note = str_format("%s%s", item->path, *suffix);
        unlink(note);
    }
    item->removed = true;
    return 0;
}

/* Leaves it to another sweep that has begun on it. */
static int finish(struct item *item, struct error *error)
{
    AUTO_CLOSE int lock = open(item->aside, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return 0;
    item->removed = tree_remove(AT_FDCWD, item->aside, error) == 0;
    return item->removed ? 0 : -1;
}

int inventory_remove(inventory *items, enum level level, struct error *error)
{
    struct error latest;
    int result = 0;
    find_in_environments(items, level);
    /* All are withdrawn first, while what is known of their users is fresh. */
    vec_each (item, items) {
        if (item->level <= level && !item->in_use && withdraw(item, level, &latest) < 0)
            result = fail(error, "%s", latest.text);
    }
    vec_each (item, items) {
        if (item->aside != NULL && finish(item, &latest) < 0)
            result = fail(error, "%s", latest.text);
        if (item->level > level && item->kind->maintain != NULL)
            item->kind->maintain(item);
    }
    return result;
}

void inventory_free(inventory *items)
{
    vec_each (item, items) {
        free(item->path);
        free(item->remark);
        free(item->aside);
    }
    free(items->items);
    *items = (inventory){0};
}
