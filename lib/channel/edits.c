#include "channel/edits.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "base/program.h"

struct comparison {
    const struct edit_scan *scan;
    struct ledger *ledger;
    /* What is new or changed, as records of a ledger. */
    struct text news;
};

static int visit(void *context, const struct walk_entry *entry, struct error *error)
{
    (void)error;
    struct comparison *comparison = context;
    const struct edit_scan *scan = comparison->scan;
    struct stat status = entry->status;
    const mode_t type = status.st_mode & S_IFMT;
    if (*entry->below == '\0' || !(S_ISREG(type) || S_ISDIR(type) || S_ISLNK(type)))
        return 0;

    struct known *known = ledger_find(comparison->ledger, entry->below);
    if (!known_is_unchanged(known, &status)) {
        if (strlen(entry->below) >= PATH_MAX || (scan->admit && !scan->admit(scan->context, entry)))
            return WALK_SKIP;
        if (change_time(&status) >= scan->since)
            status.st_ctim = (struct timespec){0};
        ledger_note(&comparison->news, entry->below, &status);
    }
    if (known != NULL)
        known->found = type;
    const bool is_closed =
        S_ISDIR(type) && faccessat(entry->directory, entry->name, R_OK | X_OK, 0) < 0;
    return is_closed ? WALK_SKIP : 0;
}

static int compare(struct comparison *comparison, struct error *error)
{
    vec_each (known, &comparison->ledger->known)
        known->found = 0;
    return walk_tree(comparison->scan->root, &(struct walker){visit, NULL, comparison}, error);
}

int edits_exist(const struct edit_scan *scan, struct ledger *ledger, struct error *error)
{
    struct comparison comparison = {scan, ledger};
    const int result = compare(&comparison, error);
    bool differs = comparison.news.length > 0;
    text_free(&comparison.news);
    vec_each (known, &ledger->known)
        differs |= known->found == 0;
    return result < 0 ? -1 : differs;
}

static int put_header(int output, off_t place, const char *path, const struct stamp *stamp,
                      uint64_t size)
{
    uint8_t header[TREE_HEADER];
    tree_put_header(header,
                    (struct tree_header){(mode_t)stamp->mode, strlen(path), size, stamp->modified});
    return pwrite(output, header, sizeof(header), place) == sizeof(header) ? 0 : -1;
}

/* Returns the number of bytes: the file may have shrunk since it was seen. */
static int64_t put_contents(int output, int fd, const struct stamp *stamp)
{
    static char buffer[TREE_BUFFER];
    if (S_ISLNK(stamp->mode)) {
        const ssize_t length = readlinkat(fd, "", buffer, PATH_MAX);
        return length < 0 || write_all(output, buffer, (size_t)length) < 0 ? -1 : length;
    }
    int64_t done = 0;
    while (S_ISREG(stamp->mode) && done < stamp->size) {
        const ssize_t count = read(fd, buffer, MIN((size_t)(stamp->size - done), sizeof(buffer)));
        if (count == 0)
            break;
        if (count < 0 || write_all(output, buffer, (size_t)count) < 0)
            return -1;
        done += count;
    }
    return done;
}

static int put_edit(int output, const char *path, const struct stamp *stamp, int fd,
                    struct error *error)
{
    const off_t place = lseek(output, TREE_HEADER, SEEK_CUR) - TREE_HEADER;
    const int64_t size =
        write_all(output, path, strlen(path)) < 0 ? -1 : put_contents(output, fd, stamp);
    if (size < 0 || put_header(output, place, path, stamp, (uint64_t)size) < 0)
        return fail_errno(error, "cannot copy %s", path);
    return 0;
}

/* What has been replaced since it was seen is left out here, and is an edit again next time. */
static int put_entry(int output, int root, const char *path, const struct stamp *stamp,
                     struct error *error)
{
    const int access = S_ISREG(stamp->mode) ? O_RDONLY | O_NONBLOCK | O_NOCTTY : O_PATH;
    AUTO_CLOSE int fd =
        open_resolving(root, path, access | O_NOFOLLOW, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
    if (fd < 0 && errno == EACCES)
        report("warning: leaving out %s: %s", path, strerror(errno));
    else if (fd < 0 && errno != ENOENT && errno != ELOOP && errno != ENOTDIR)
        return fail_errno(error, "cannot read %s", path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || (status.st_mode & S_IFMT) != (stamp->mode & S_IFMT))
        return 0;
    return put_edit(output, path, stamp, fd, error);
}

static int put_all(const struct comparison *comparison, int output, struct error *error)
{
    static const struct stamp nothing = {0};
    const struct ledger *ledger = comparison->ledger;
    for (size_t i = ledger->known.count; i-- > 0;) {
        const struct known *known = &ledger->known.items[i];
        if (known->found == 0 && put_edit(output, known->path, &nothing, -1, error) < 0)
            return -1;
    }
    AUTO_CLOSE int root = open(comparison->scan->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return fail_errno(error, "cannot open %s", comparison->scan->root);
    struct cursor news = cursor_over(comparison->news.data, comparison->news.length);
    while (news.left > 0) {
        struct stamp stamp;
        memcpy(&stamp, cursor_take(&news, sizeof(stamp)), sizeof(stamp));
        const char *path = cursor_string(&news);
        const struct known *known = ledger_find(ledger, path);
        if (!(S_ISDIR(stamp.mode) && known != NULL && known->stamp.mode == stamp.mode) &&
            put_entry(output, root, path, &stamp, error) < 0)
            return -1;
    }
    return lseek(output, 0, SEEK_CUR) == 0 ? 0 : put_edit(output, "", &nothing, -1, error);
}

int edits_write(const struct edit_scan *scan, struct ledger *ledger, int output, int next_ledger,
                struct error *error)
{
    struct comparison comparison = {scan, ledger};
    int result = compare(&comparison, error);
    if (result == 0 && output >= 0)
        result = put_all(&comparison, output, error);
    vec_each (known, &ledger->known) {
        if (known->found == 0)
            ledger_note(&comparison.news, known->path, NULL);
    }
    if (result == 0)
        result = ledger_store(ledger, &comparison.news, next_ledger, error);
    text_free(&comparison.news);
    return result;
}
