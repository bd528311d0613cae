#include "guest/update.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/file.h"
#include "base/program.h"
#include "channel/tree.h"

struct edit {
    const struct ledger *ledger;
    struct text *notes;
    FILE *input;
    struct tree_header header;
    /* How much of its contents the input still has. */
    uint64_t unread;
    char path[PATH_MAX];
    /* Where it goes, and what is there now; a mode of 0 for nothing. */
    int parent;
    const char *name;
    struct stat present;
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
    report("warning: the host and the sandbox both changed %s; the sandbox's is set aside as %s",
           path, aside);
    return 0;
}

/* Where a command has removed a directory of the path, or put something else there, it returns. */
static int open_parent(struct edit *edit, int root)
{
    int fd = fcntl(root, F_DUPFD_CLOEXEC, 0);
    edit->name = edit->path;
    for (char *slash; fd >= 0 && (slash = strchr(edit->name, '/')) != NULL;
         edit->name = slash + 1) {
        const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
        AUTO_CLOSE int above = fd;
        *slash = '\0';
        fd = openat(above, edit->name, flags);
        if (fd < 0 && edit->header.mode != 0 &&
            (errno == ENOENT ||
             (errno == ENOTDIR && set_aside(edit->path, above, edit->name) == 0)) &&
            mkdirat(above, edit->name, 0755) == 0)
            fd = openat(above, edit->name, flags);
        *slash = '/';
    }
    return fd;
}

/* With `replaces`, a file that may go is left for a rename to replace. */
static int make_way(const struct edit *edit, bool replaces)
{
    if (edit->present.st_mode == 0)
        return 0;
    if (S_ISDIR(edit->present.st_mode)) {
        if (unlinkat(edit->parent, edit->name, AT_REMOVEDIR) == 0)
            return 0;
    } else if (known_is_unchanged(ledger_find(edit->ledger, edit->path), &edit->present)) {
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
    return fchmodat(edit->parent, edit->name, edit->header.mode & 01777, 0);
}

/* With a descriptor of -1, skips the contents. */
static int take_contents(struct edit *edit, int fd)
{
    while (edit->unread > 0) {
        const size_t length = MIN(edit->unread, sizeof(buffers[0]));
        errno = ENODATA;
        if (fread(buffers[0], length, 1, edit->input) != 1)
            return -1;
        edit->unread -= length;
        if (fd >= 0 && write_all(fd, buffers[0], length) < 0)
            return -1;
    }
    return 0;
}

static int make_draft(struct edit *edit, const char *draft)
{
    if (S_ISLNK(edit->header.mode)) {
        errno = ENAMETOOLONG;
        if (edit->header.size >= PATH_MAX || take_contents(edit, -1) < 0)
            return -1;
        buffers[0][edit->header.size] = '\0';
        return symlinkat(buffers[0], edit->parent, draft);
    }
    AUTO_CLOSE int fd = openat(edit->parent, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? -1 : take_contents(edit, fd);
}

static bool is_same(const struct edit *edit, const char *draft)
{
    if ((edit->present.st_mode & S_IFMT) != (edit->header.mode & S_IFMT) ||
        (uint64_t)edit->present.st_size != edit->header.size)
        return false;
    if (S_ISLNK(edit->header.mode))
        return readlinkat(edit->parent, edit->name, buffers[1], PATH_MAX) > 0 &&
               memcmp(buffers[0], buffers[1], edit->header.size) == 0;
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
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, edit->header.modified};
    if (!S_ISLNK(edit->header.mode) &&
        fchmodat(edit->parent, name, edit->header.mode & 0777, 0) < 0)
        return -1;
    return utimensat(edit->parent, name, times, AT_SYMLINK_NOFOLLOW);
}

/* A file with the same contents keeps its inode, which a server may have open. */
static int put_file(struct edit *edit)
{
    AUTO_FREE char *draft = unique_name("", "cordon-edit");
    int result = make_draft(edit, draft);
    if (fstatat(edit->parent, edit->name, &edit->present, AT_SYMLINK_NOFOLLOW) < 0)
        edit->present.st_mode = 0;
    if (result == 0 && is_same(edit, draft))
        result = set_attributes(edit, edit->name);
    else if (result == 0 && set_attributes(edit, draft) == 0 && make_way(edit, true) == 0)
        result = renameat(edit->parent, draft, edit->parent, edit->name);
    else
        result = -1;
    const int code = errno;
    unlinkat(edit->parent, draft, 0);
    errno = code;
    return result;
}

/* Sets errno only. */
static int perform(struct edit *edit, int root)
{
    const mode_t mode = edit->header.mode;
    AUTO_CLOSE int parent = edit->parent = open_parent(edit, root);
    struct stat above;
    if (parent < 0 || fstat(parent, &above) < 0)
        return mode == 0 && (errno == ENOENT || errno == ENOTDIR) ? 0 : -1;
    if (fstatat(parent, edit->name, &edit->present, AT_SYMLINK_NOFOLLOW) < 0)
        edit->present.st_mode = 0;

    const bool loosened =
        (above.st_mode & S_IWUSR) == 0 && fchmod(parent, (above.st_mode & ALLPERMS) | S_IWUSR) == 0;
    int result = mode == 0       ? delete_entry(edit)
                 : S_ISDIR(mode) ? put_directory(edit)
                                 : put_file(edit);
    const int code = errno;
    if (loosened)
        fchmod(parent, above.st_mode & ALLPERMS);
    errno = code;
    if (result == 0 && mode != 0 &&
        (result = fstatat(parent, edit->name, &edit->present, AT_SYMLINK_NOFOLLOW)) == 0)
        ledger_note(edit->notes, edit->path, &edit->present);
    return result;
}

/* Returns 0 at the end, and 1 before. */
static int take_edit(struct edit *edit, int root, struct error *error)
{
    uint8_t bytes[TREE_HEADER];
    if (fread(bytes, sizeof(bytes), 1, edit->input) != 1)
        return fail(error, "the files stopped coming");
    struct cursor header = cursor_over(bytes, sizeof(bytes));
    edit->header = tree_take_header(&header);
    const size_t length = edit->header.name_length;
    if (length == 0)
        return 0;
    if (length >= sizeof(edit->path) || fread(edit->path, length, 1, edit->input) != 1)
        return fail(error, "the files stopped coming");
    edit->path[length] = '\0';
    edit->unread = edit->header.size;

    if (perform(edit, root) == 0) {
        if (edit->header.mode == 0)
            ledger_note(edit->notes, edit->path, NULL);
    } else if (errno == EROFS || errno == EBUSY) {
        report("warning: %s is guarded, so the host's edit will reach only a new holder",
               edit->path);
    } else if (errno == EACCES) {
        report("warning: leaving out the host's edit of %s: %s", edit->path, strerror(errno));
    } else {
        return fail_errno(error, "cannot write %s", edit->path);
    }
    return take_contents(edit, -1) < 0 ? fail(error, "the files stopped coming") : 1;
}

int update_tree(const char *root, FILE *input, const struct ledger *ledger, struct text *notes,
                struct error *error)
{
    AUTO_CLOSE int fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot open %s", root);
    struct edit edit = {ledger, notes, input};
    int result;
    do
        result = take_edit(&edit, fd, error);
    while (result > 0);
    return result;
}
