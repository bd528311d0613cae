/* The first phase of writing back. */
#include "changes/apply.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/draft.h"
#include "base/file.h"
#include "base/path.h"

enum {
    COPY_BYTES = 8 << 20
};

static int open_unnamed(int directory)
{
    return openat(directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
}

/* The stage is in the record if that is on the same mount, and otherwise in the workspace. */
static int open_stage(struct application *job, struct error *error)
{
    const int record = job->record->directory.fd;
    record_remove_stage(job->record);
    AUTO_CLOSE int probe = open_unnamed(job->workspace->fd);
    if (probe >= 0 && unnamed_link(probe, record, RECORD_STAGE) == 0 &&
        unlinkat(record, RECORD_STAGE, 0) == 0 && mkdirat(record, RECORD_STAGE, 0700) == 0) {
        job->stage = host_enter(record, RECORD_STAGE);
    } else {
        AUTO_FREE char *name =
            str_format(STAGE_PREFIX "%s", path_base(job->record->directory.path));
        AUTO_FREE char *path = path_join(job->workspace->path, name);
        if (symlinkat(path, record, RECORD_STAGE) == 0 &&
            mkdirat(job->workspace->fd, name, 0700) == 0)
            job->stage = host_enter(job->workspace->fd, name);
    }
    if (job->stage < 0)
        return fail_errno(error, "cannot write in %s", job->workspace->path);
    job->can_swap = mknodat(job->stage, "a", S_IFREG, 0) == 0 &&
                    mknodat(job->stage, "b", S_IFREG, 0) == 0 &&
                    renameat2(job->stage, "a", job->stage, "b", RENAME_EXCHANGE) == 0;
    unlinkat(job->stage, "a", 0);
    unlinkat(job->stage, "b", 0);
    return 0;
}

static int copy_data(const struct application *job, const struct content *content, int fd)
{
    if (content->bytes != NULL)
        return write_all(fd, content->bytes, content->size);
    uint64_t end = 0;
    for (size_t i = 0; i < content->piece_count; i++) {
        const struct piece *piece = &content->pieces[i];
        off_t source = (off_t)piece->source;
        if (piece->offset != end && lseek(fd, (off_t)piece->offset, SEEK_SET) < 0)
            return -1;
        for (uint64_t left = piece->length; left > 0;) {
            errno = *job->interrupted ? EINTR : ENODATA;
            const size_t size = left < COPY_BYTES ? left : COPY_BYTES;
            const ssize_t copied = *job->interrupted ? -1 : sendfile(fd, job->layer, &source, size);
            if (copied <= 0)
                return -1;
            left -= (uint64_t)copied;
        }
        end = piece->offset + piece->length;
    }
    return end < content->size ? ftruncate(fd, (off_t)content->size) : 0;
}

/* As far as this user may, a file keeps the owner, access list and attributes that it had. */
static void inherit(int fd, int directory, const char *name)
{
    AUTO_CLOSE int old = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        fchown(fd, status.st_uid, status.st_gid) < 0)
        (void)!fchown(fd, (uid_t)-1, status.st_gid);
    if (old < 0 || flistxattr(old, NULL, 0) <= 0)
        return;
    AUTO_FREE char *keys = mem_alloc(XATTR_LIST_MAX + XATTR_SIZE_MAX);
    char *value = keys + XATTR_LIST_MAX;
    const ssize_t total = flistxattr(old, keys, XATTR_LIST_MAX);
    for (ssize_t at = 0; at < total; at += (ssize_t)strlen(keys + at) + 1) {
        const char *key = keys + at;
        const ssize_t length = fgetxattr(old, key, value, XATTR_SIZE_MAX);
        if (length >= 0 && (str_after(key, "user.") || str_equal(key, "system.posix_acl_access")))
            fsetxattr(fd, key, value, (size_t)length, 0);
    }
}

/* Made in `nearest`, a file gets the group, access list and label that it would have got there. */
static int stage_file(const struct application *job, const struct change *change, int nearest,
                      const char *name)
{
    const struct content *content = change->content;
    AUTO_CLOSE int fd = open_unnamed(nearest);
    const bool unnamed = fd >= 0;
    if (!unnamed)
        fd = openat(job->stage, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || copy_data(job, content, fd) < 0 ||
        (unnamed && unnamed_link(fd, job->stage, name) < 0))
        return -1;
    if (S_ISREG(change->host.mode)) {
        inherit(fd, nearest, change->name);
        /* As ext4 does by itself before a plain rename, lest a crash leave neither version. */
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    const struct timespec times[] = {{.tv_nsec = UTIME_NOW}, content->modified};
    if (futimens(fd, times) < 0 || fchmod(fd, accepted_permissions(content->mode)) < 0)
        return -1;
    /* A network file system may report a full disk only now. */
    return close(fd_take(&fd));
}

static int stage_content(const struct application *job, const struct change *change, int nearest,
                         const char *name)
{
    const struct content *content = change->content;
    if (S_ISLNK(content->mode))
        return symlinkat(content->target, job->stage, name);
    if (S_ISREG(content->mode))
        return stage_file(job, change, nearest, name);
    if (mkfifoat(job->stage, name, 0600) < 0)
        return -1;
    return fchmodat(job->stage, name, accepted_permissions(content->mode), 0);
}

static int stage_one(struct application *job, struct change *change, int nearest)
{
    struct content *content = change->content;
    change->staged = ++job->serial;
    const struct stage_name name = stage_name(change->staged);
    if (content->staged != 0)
        return linkat(job->stage, stage_name(content->staged).text, job->stage, name.text, 0);
    content->staged = change->staged;
    struct stat status;
    if (stage_content(job, change, nearest, name.text) < 0 ||
        fstatat(job->stage, name.text, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    const struct stamp stamp = stamp_of(&status);
    content->staged_mark = step_mark(&stamp);
    return 0;
}

/* `nearest` is the directory in the workspace, or else the nearest above it that is there. */
static int stage_children(struct application *job, const struct change *parent, int nearest,
                          struct text *path, struct error *error)
{
    AUTO_CHANGES struct change_list children = change_children(parent);
    const size_t length = path->length;
    vec_each (item, &children) {
        struct change *change = *item;
        const mode_t type = change_type(change);
        if (change->refusal != REFUSAL_NONE || type == 0 || change->idle || change->merge != NULL)
            continue;
        text_addf(path, "%s%s", length ? "/" : "", change->name);
        const bool enters = S_ISDIR(type) && S_ISDIR(change->host.mode);
        AUTO_CLOSE int fd = enters ? host_enter(nearest, change->name) : -1;
        const bool broken = S_ISDIR(type) ? enters && fd < 0 : stage_one(job, change, nearest) < 0;
        if (*job->interrupted)
            return fail(error, "interrupted");
        if (broken)
            return fail_errno(error, "cannot write %.500s", path->data);
        if (S_ISDIR(type) && stage_children(job, change, enters ? fd : nearest, path, error) < 0)
            return -1;
        text_truncate(path, length);
    }
    return 0;
}

int stage_changes(struct application *job, struct error *error)
{
    AUTO_TEXT struct text path = {0};
    job->stage = -1;
    /* An earlier attempt may have been undone. */
    vec_each (content, &job->tree->contents)
        (*content)->staged = 0;
    if (open_stage(job, error) < 0)
        return -1;
    return stage_children(job, &job->tree->root, job->workspace->fd, &path, error);
}
