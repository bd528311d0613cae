#include "guest/update.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/file.h"
#include "base/program.h"
#include "channel/entry.h"
#include "guard/shown_record.h"

enum {
    LARGEST_MERGED = 1 << 20
};

struct edit {
    const struct ledger *ledger;
    bool is_in_use;
    struct text *notes;
    int root;
    struct entry_reader reader;
    /* The reader's. */
    const struct tree_header *header;
    char *path;
    uint64_t contents;
    /* Where it goes, and what is there now; a mode of 0 for nothing. */
    int parent;
    const char *name;
    struct stat present;
    /* The file keeps changes that the host is yet to get, so the ledger must not vouch for it. */
    bool merged;
};

static char buffers[2][TREE_BUFFER / 2];

static char *unique_name(const char *stem, const char *label)
{
    uint32_t number;
    if (getrandom(&number, sizeof(number), 0) < 0)
        number = (uint32_t)getpid();
    return str_format("%.200s.%s-%08" PRIx32, stem, label, number);
}

static int set_aside(const char *path, int parent, const char *name)
{
    AUTO_FREE char *aside = unique_name(name, "set-aside");
    if (renameat(parent, name, parent, aside) < 0)
        return -1;
    const char *branch = is_in_git_directory(path) ? strstr(path, "/refs/heads/") : NULL;
    if (branch != NULL)
        report("warning: the host and the sandbox both moved the branch %s; the sandbox's commits "
               "are on the branch %s%s",
               branch + strlen("/refs/heads/"), branch + strlen("/refs/heads/"),
               strrchr(aside, '.'));
    else
        report(
            "warning: the host and the sandbox both changed %s; the sandbox's is set aside as %s",
            path, aside);
    return 0;
}

/* Where a command has removed a directory of the path, or put something else there, it returns. */
static int open_parent(struct edit *edit)
{
    int fd = fcntl(edit->root, F_DUPFD_CLOEXEC, 0);
    edit->name = edit->path;
    for (char *slash; fd >= 0 && (slash = strchr(edit->name, '/')) != NULL;
         edit->name = slash + 1) {
        const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
        AUTO_CLOSE int above = fd;
        *slash = '\0';
        fd = openat(above, edit->name, flags);
        if (fd < 0 && edit->header->mode != 0 &&
            (errno == ENOENT ||
             (errno == ENOTDIR && set_aside(edit->path, above, edit->name) == 0)) &&
            mkdirat(above, edit->name, 0755) == 0)
            fd = openat(above, edit->name, flags);
        *slash = '/';
    }
    return fd;
}

static bool is_untouched(const struct edit *edit)
{
    const struct stamp now = stamp_of(&edit->present);
    return known_holds(ledger_find(edit->ledger, edit->path), edit->parent, edit->name, &now);
}

/* Git's notes of its own work, of which a second version would be litter that nothing reads. */
static bool is_git_bookkeeping(const struct edit *edit)
{
    return is_in_git_directory(edit->path) && !strstr(edit->path, "/refs/stash") &&
           (strstr(edit->path, ".git/logs/") ||
            (!strstr(edit->path, "/refs/") &&
             str_list_has("index,COMMIT_EDITMSG,ORIG_HEAD,FETCH_HEAD", ',', edit->name)));
}

/* With `replaces`, a file that may go is left for a rename to replace. */
static int make_way(const struct edit *edit, bool replaces)
{
    if (edit->present.st_mode == 0)
        return 0;
    if (S_ISDIR(edit->present.st_mode)) {
        if (unlinkat(edit->parent, edit->name, AT_REMOVEDIR) == 0)
            return 0;
    } else if (is_untouched(edit)) {
        return replaces ? 0 : unlinkat(edit->parent, edit->name, 0);
    } else if (is_git_bookkeeping(edit)) {
        if (is_git_index(edit->path))
            report("warning: the host and the sandbox both changed %s, and the host's stays; `git "
                   "reset` makes it match the latest commit",
                   edit->path);
        return replaces ? 0 : unlinkat(edit->parent, edit->name, 0);
    }
    return set_aside(edit->path, edit->parent, edit->name);
}

/* What commands have made there stays. */
static int delete_entry(const struct edit *edit)
{
    if (ledger_find(edit->ledger, edit->path) == NULL)
        return 0;
    if (!S_ISDIR(edit->present.st_mode))
        return make_way(edit, false);
    return unlinkat(edit->parent, edit->name, AT_REMOVEDIR) < 0 && errno != ENOTEMPTY ? -1 : 0;
}

static int put_directory(const struct edit *edit)
{
    if (!S_ISDIR(edit->present.st_mode) &&
        (make_way(edit, false) < 0 || mkdirat(edit->parent, edit->name, 0700) < 0))
        return -1;
    return fchmodat(edit->parent, edit->name, edit->header->mode & 01777, 0);
}

static bool is_same(const struct edit *edit, const char *draft, const struct stat *made)
{
    if ((edit->present.st_mode & S_IFMT) != (made->st_mode & S_IFMT) ||
        edit->present.st_size != made->st_size)
        return false;
    if (S_ISLNK(made->st_mode))
        return readlinkat(edit->parent, edit->name, buffers[0], PATH_MAX) > 0 &&
               memcmp(buffers[0], edit->reader.target, edit->header->size) == 0;
    if (!S_ISREG(made->st_mode) || edit->present.st_ino == made->st_ino)
        return true;
    AUTO_CLOSE int old = openat(edit->parent, edit->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_CLOSE int new = openat(edit->parent, draft, O_RDONLY | O_CLOEXEC);
    ssize_t length = -1;
    while (old >= 0 && new >= 0 && (length = read(old, buffers[0], sizeof(buffers[0]))) > 0) {
        if (read(new, buffers[1], (size_t)length) != length ||
            memcmp(buffers[0], buffers[1], (size_t)length) != 0)
            return false;
    }
    return length == 0;
}

static int set_attributes(const struct edit *edit, const char *name)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, edit->header->modified};
    if (!S_ISLNK(edit->header->mode) &&
        fchmodat(edit->parent, name, edit->header->mode & 0777, 0) < 0)
        return -1;
    return utimensat(edit->parent, name, times, AT_SYMLINK_NOFOLLOW);
}

/* If both sides have changed a repository's settings, puts the changes of both in the draft. */
static bool merge_settings(const struct edit *edit, const char *draft)
{
    struct error ignored;
    AUTO_TEXT struct text own = {0};
    AUTO_TEXT struct text newer = {0};
    AUTO_TEXT struct text merged = {0};
    return S_ISREG(edit->present.st_mode) && S_ISREG(edit->header->mode) && !is_untouched(edit) &&
           file_read(edit->parent, edit->name, LARGEST_MERGED, &own, &ignored) == 0 &&
           file_read(edit->parent, draft, LARGEST_MERGED, &newer, &ignored) == 0 &&
           shown_merge(edit->path, &own, &newer, &merged) &&
           file_replace(edit->parent, draft, merged.data, merged.length, &ignored) == 0;
}

/* A file with the same contents keeps its inode, which a server may have open. */
static int put_file(struct edit *edit)
{
    AUTO_FREE char *draft = unique_name("", "cordon-edit");
    struct stat made;
    int result = entry_make(&edit->reader, edit->root, edit->parent, draft) < 0
                     ? -1
                     : fstatat(edit->parent, draft, &made, AT_SYMLINK_NOFOLLOW);
    if (result == 0 && fstatat(edit->parent, edit->name, &edit->present, AT_SYMLINK_NOFOLLOW) < 0)
        edit->present.st_mode = 0;
    const bool same = result == 0 && is_same(edit, draft, &made);
    edit->merged = result == 0 && !same && merge_settings(edit, draft);
    if (same && !entry_is_hard_link(&edit->reader))
        result = set_attributes(edit, edit->name);
    else if (result == 0 && set_attributes(edit, draft) == 0 &&
             (same || edit->merged || make_way(edit, true) == 0))
        result = renameat(edit->parent, draft, edit->parent, edit->name);
    else
        result = -1;
    const int code = errno;
    unlinkat(edit->parent, draft, 0);
    errno = code;
    return result;
}

/* Sets errno only. */
static int perform(struct edit *edit)
{
    const mode_t mode = edit->header->mode;
    AUTO_CLOSE int parent = edit->parent = open_parent(edit);
    struct stat above;
    if (parent < 0 || fstat(parent, &above) < 0)
        return mode == 0 && (errno == ENOENT || errno == ENOTDIR) ? 0 : -1;
    if (fstatat(parent, edit->name, &edit->present, AT_SYMLINK_NOFOLLOW) < 0)
        edit->present.st_mode = 0;
    if (edit->present.st_mode == 0 && mode != 0 && !S_ISDIR(mode) &&
        !is_in_git_directory(edit->path) && ledger_find(edit->ledger, edit->path) != NULL)
        report("warning: the sandbox had removed %s; the host has changed it, so it is back",
               edit->path);

    const bool loosened =
        (above.st_mode & S_IWUSR) == 0 && fchmod(parent, (above.st_mode & ALLPERMS) | S_IWUSR) == 0;
    int result = mode == 0       ? delete_entry(edit)
                 : S_ISDIR(mode) ? put_directory(edit)
                                 : put_file(edit);
    const int code = errno;
    if (loosened)
        fchmod(parent, above.st_mode & ALLPERMS);
    errno = code;
    if (result < 0 || mode == 0 || edit->merged)
        return result;
    if (fstatat(parent, edit->name, &edit->present, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    struct stamp stamp = stamp_read(parent, edit->name, edit->path, &edit->present);
    /* A command that is running may go on to write what it made of the version before. */
    stamp.contents = edit->is_in_use ? 0 : edit->contents;
    ledger_note(edit->notes, edit->path, &stamp);
    if (entry_is_hard_link(&edit->reader))
        ledger_note(edit->notes, edit->reader.target, &stamp);
    return 0;
}

/*
 * A touch, or an edit that was undone, brings the version that the copy was given. If a command has
 * changed or removed the file since, only one side has really changed it.
 */
static bool would_only_undo(const struct edit *edit, const struct known *known)
{
    if (known == NULL || known->stamp.mode != edit->header->mode ||
        (!S_ISDIR(known->stamp.mode) &&
         (edit->contents == 0 || edit->contents != known->stamp.contents)))
        return false;
    struct stat status;
    if (fstatat(edit->root, edit->path, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return true;
    const struct stamp now = stamp_of(&status);
    return !known_holds(known, edit->root, edit->path, &now);
}

static int take_edit(struct edit *edit, struct error *error)
{
    const struct known *known = ledger_find(edit->ledger, edit->path);
    edit->merged = false;
    edit->contents = entry_hash(&edit->reader);
    if (would_only_undo(edit, known))
        return 0;
    if (perform(edit) == 0) {
        if (edit->header->mode == 0)
            ledger_note(edit->notes, edit->path, NULL);
        if (edit->merged && known != NULL) {
            struct stamp stamp = known->stamp;
            stamp.contents = 0;
            ledger_note(edit->notes, edit->path, &stamp);
        }
    } else if (errno == EROFS || errno == EBUSY) {
        report("warning: %s is guarded, so the host's edit will reach only a new holder",
               edit->path);
    } else if (errno == EACCES) {
        report("warning: leaving out the host's edit of %s: %s", edit->path, strerror(errno));
    } else {
        return fail_errno(error, "cannot write %s", edit->path);
    }
    return 0;
}

int update_tree(const char *root, int input, const struct ledger *ledger, bool is_in_use,
                struct text *notes, struct error *error)
{
    AUTO_CLOSE int fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot open %s", root);
    AUTO_FREE struct edit *edit = mem_alloc(sizeof(*edit));
    edit->ledger = ledger;
    edit->is_in_use = is_in_use;
    edit->notes = notes;
    edit->root = fd;
    edit->reader.fd = input;
    edit->header = &edit->reader.header;
    edit->path = edit->reader.name;
    while (entry_next(&edit->reader) == 0) {
        if (*edit->path == '\0')
            return 0;
        if (take_edit(edit, error) < 0)
            return -1;
    }
    return fail_errno(error, "the files stopped coming");
}
