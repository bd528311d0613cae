#include "snap/publish.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/draft.h"
#include "base/file.h"
#include "base/path.h"
#include "snap/snapshot.h"

#define NEW "new"

enum {
    /* The manifest comes after the parts. */
    FILES = PARTS_INSIDE + 1
};

struct snap_draft {
    const char *target;
    int asker;
    char *parent;
    /* Holds the work of every run of this user's that writes into `parent`. */
    char *hidden;
    struct run_directory work;
    /* NEW in that, or -1 until it is needed. */
    int directory;
    int unnamed[FILES];
};

static const char *name_of(size_t file)
{
    return file < PARTS_INSIDE ? snap_part_names[file] : SNAP_MANIFEST;
}

static int check_replaceable(const char *target, struct error *error)
{
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(AT_FDCWD, target, &names, error) < 0)
        return error->code == ENOENT ? 0 : -1;
    vec_each (name, &names) {
        size_t file = 0;
        while (file < FILES && !str_equal(*name, name_of(file)))
            file++;
        AUTO_FREE char *path = path_join(target, *name);
        struct stat status;
        if (file == FILES || !strlist_has(&names, SNAP_MANIFEST) ||
            (lstat(path, &status) == 0 && S_ISDIR(status.st_mode)))
            return fail(error, "cannot replace %s: it holds %s, so it is no snapshot", target,
                        *name);
    }
    return 0;
}

static char *resolve(const char *path)
{
    char *real = realpath(path, NULL);
    if (real != NULL || errno != ENOENT || *path == '\0')
        return real;
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    AUTO_FREE char *trimmed = str_copy_n(path, length);
    const char *name = path_base(trimmed);
    AUTO_FREE char *above = str_format("%.*s.", (int)(name - trimmed), trimmed);
    AUTO_FREE char *parent = realpath(above, NULL);
    return parent ? path_join(parent, name) : NULL;
}

char *snap_target(const char *path, struct error *error)
{
    AUTO_FREE char *target = resolve(path);
    AUTO_FREE char *parent = target ? str_copy(target) : NULL;
    if (parent == NULL || (path_up(parent) && access(parent, W_OK | X_OK) < 0)) {
        error_set_errno(error, "cannot write %s", path);
        return NULL;
    }
    return check_replaceable(target, error) < 0 ? NULL : str_copy(target);
}

static int make_directory(struct snap_draft *draft, struct error *error)
{
    /* Another run may remove the hidden directory at any moment while it is empty. */
    while (draft->work.path == NULL) {
        struct stat status;
        if (mkdir(draft->hidden, 0700) < 0 && errno != EEXIST)
            return fail_errno(error, "cannot make %s", draft->hidden);
        if (lstat(draft->hidden, &status) == 0 &&
            (!S_ISDIR(status.st_mode) || (status.st_mode & 022) != 0))
            return fail(error, "%s is in the way", draft->hidden);
        if (run_directory_make(draft->hidden, &draft->work, error) < 0 && error->code != ENOENT)
            return -1;
    }
    if (draft->directory < 0 &&
        (mkdirat(draft->work.fd, NEW, 0777) < 0 ||
         (draft->directory = openat(draft->work.fd, NEW, O_RDONLY | O_CLOEXEC)) < 0))
        return fail_errno(error, "cannot make a directory in %s", draft->work.path);
    return 0;
}

static int make_file(struct snap_draft *draft, size_t file, struct error *error)
{
    int fd = draft->unnamed[file] = open(draft->parent, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0444);
    if (fd >= 0)
        fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    else if (make_directory(draft, error) < 0)
        return -1;
    else
        fd = openat(draft->directory, name_of(file), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    return fd < 0 ? fail_errno(error, "cannot make '%s'", name_of(file)) : fd;
}

static int write_part(struct snap_draft *draft, enum snap_part part, int source,
                      struct snap_manifest *manifest, struct error *error)
{
    /*
     * The time is a whole second, which any archive keeps, and in the past, so a write changes it.
     */
    const struct timespec past = {(time_t)manifest->created - 2};
    struct snap_file *file = &manifest->files[part];
    struct stat status;
    AUTO_CLOSE int fd = make_file(draft, part, error);
    if (fd < 0)
        return -1;
    if (fstat(source, &status) < 0 ||
        contents_copy(source, (uint64_t)status.st_size, fd, &file->digest) < 0 || fsync(fd) < 0 ||
        futimens(fd, (struct timespec[]){past, past}) < 0)
        return fail_errno(error, "cannot write '%s'", name_of(part));
    file->present = true;
    file->size = (uint64_t)status.st_size;
    file->time = (uint64_t)past.tv_sec * 1000000000;
    return 0;
}

/* The VMM chose some of the sizes, so the manifest is parsed back, with all the checks on one. */
static int write_manifest(struct snap_draft *draft, const struct snap_manifest *manifest,
                          struct error *error)
{
    AUTO_TEXT struct text text = {0};
    snap_manifest_format(manifest, &text);
    struct snap_manifest again;
    const int parsed = snap_manifest_parse(cursor_over(text.data, text.length), &again, error);
    snap_manifest_free(&again);
    AUTO_CLOSE int fd = parsed < 0 ? -1 : make_file(draft, PARTS_INSIDE, error);
    if (fd < 0)
        return -1;
    if (write_all(fd, text.data, text.length) < 0 || fsync(fd) < 0)
        return fail_errno(error, "cannot write '" SNAP_MANIFEST "'");
    return 0;
}

static int write_draft(struct snap_draft *draft, struct snap_manifest *manifest, const int *parts,
                       struct error *error)
{
    for (enum snap_part part = 0; part < PARTS_INSIDE; part++) {
        if (parts[part] >= 0 && write_part(draft, part, parts[part], manifest, error) < 0)
            return -1;
    }
    if (write_manifest(draft, manifest, error) < 0 || check_replaceable(draft->target, error) < 0 ||
        make_directory(draft, error) < 0)
        return -1;
    for (size_t file = 0; file < FILES; file++) {
        if (draft->unnamed[file] >= 0 &&
            unnamed_link(draft->unnamed[file], draft->directory, name_of(file)) < 0)
            return fail_errno(error, "cannot name '%s'", name_of(file));
    }
    if (fsync(draft->directory) < 0)
        return fail_errno(error, "cannot write its directory");
    if (poll(&(struct pollfd){draft->asker, POLLRDHUP}, 1, 0) > 0)
        return fail(error, "it is no longer wanted");
    /* An older snapshot ends up in the work directory, and goes with it. */
    if (directory_publish(draft->work.fd, NEW, draft->target, "old") < 0)
        return fail_errno(error, "cannot put it in its place");
    return 0;
}

int snap_publish(const char *target, struct snap_manifest *manifest, const int parts[PARTS_INSIDE],
                 int asker, struct error *error)
{
    AUTO_FREE char *parent = str_copy(target);
    path_up(parent);
    AUTO_FREE char *hidden = str_format("%s/.fcsnap-%u", parent, geteuid());
    struct snap_draft draft = {
        .target = target, .asker = asker, .parent = parent, .hidden = hidden, .directory = -1};
    memset(draft.unnamed, -1, sizeof(draft.unnamed));

    const int result = write_draft(&draft, manifest, parts, error);
    for (size_t file = 0; file < FILES; file++)
        cleanup_close(&draft.unnamed[file]);
    cleanup_close(&draft.directory);
    run_directory_remove(&draft.work);
    rmdir(hidden);
    return result < 0 ? fail_prefix(error, "cannot write the snapshot %s", target) : 0;
}
