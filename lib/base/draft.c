#include "base/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/inherited.h"
#include "base/path.h"

int unnamed_link(int fd, int directory, const char *name)
{
    char self[32];
    snprintf(self, sizeof(self), "/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, self, directory, name, AT_SYMLINK_FOLLOW);
}

int directory_publish(int parent, const char *name, const char *target, const char *aside)
{
    if (renameat(parent, name, AT_FDCWD, target) == 0)
        return 0;
    if (errno != ENOTEMPTY && errno != EEXIST)
        return -1;
    if (renameat2(parent, name, AT_FDCWD, target, RENAME_EXCHANGE) == 0)
        return 0;
    if (errno != EINVAL || aside == NULL || renameat(AT_FDCWD, target, parent, aside) < 0)
        return -1;
    return renameat(parent, name, AT_FDCWD, target);
}

int file_copy_all(int from, int to)
{
    enum {
        PIECE = 1 << 17
    };
    AUTO_FREE char *piece = mem_alloc(PIECE);
    ssize_t length;
    for (off_t at = 0; (length = pread(from, piece, PIECE, at)) > 0; at += length) {
        if (write_all(to, piece, (size_t)length) < 0)
            return -1;
    }
    return (int)length;
}

static char *temporary_name(const char *directory)
{
    uint64_t unique;
    if (getrandom(&unique, sizeof(unique), 0) != sizeof(unique))
        unique = (uint64_t)getpid();
    return str_format("%s/.cordon-draft-%016" PRIx64, directory, unique);
}

static char *directory_of(const char *path)
{
    const size_t length = (size_t)(path_base(path) - path);
    return length > 0 ? str_copy_n(path, length) : str_copy(".");
}

static int create(struct draft *draft, const char *directory, mode_t mode)
{
    if (access("/proc/self/fd", X_OK) == 0)
        draft->fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (draft->fd >= 0)
        return 0;
    AUTO_FREE char *name = temporary_name(directory);
    draft->fd = open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    if (draft->fd < 0)
        return -1;
    draft->temporary = str_copy(name);
    return 0;
}

static void remove_temporary(void *context)
{
    struct draft *draft = context;
    if (draft->temporary != NULL)
        unlink(draft->temporary);
    free(draft->temporary);
    draft->temporary = NULL;
}

static int open_for_stream(struct draft *draft, const char *path, struct error *error)
{
    struct stat status;
    /* Opening one waits for a reader, which must not hold up the work. */
    draft->is_fifo = path != NULL && lstat(path, &status) == 0 && S_ISFIFO(status.st_mode);
    if (draft->is_fifo)
        draft->path = str_copy(path);
    else
        draft->stream = path ? open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC)
                             : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    if (draft->stream < 0 && !draft->is_fifo)
        return fail_errno(error, "cannot write %s", path ? path : "to standard output");
    if (path != NULL && !draft->is_fifo)
        inherited_share_offset(&draft->stream, path);
    const char *directory = getenv("TMPDIR");
    if (directory == NULL || *directory == '\0')
        directory = "/var/tmp";
    if (create(draft, directory, 0600) < 0)
        return fail_errno(error, "cannot make a temporary file in %s", directory);
    remove_temporary(draft);
    return 0;
}

/* Any other symbolic link is replaced, not followed: an untrusted command may have made it. */
static bool names_stream(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0 || S_ISREG(status.st_mode))
        return false;
    return !S_ISLNK(status.st_mode) || str_after(path, "/dev/std") || str_after(path, "/dev/fd/") ||
           str_after(path, "/proc/self/fd/");
}

static int open_for_file(struct draft *draft, const char *path, struct error *error)
{
    draft->path = str_copy(path);
    AUTO_FREE char *directory = directory_of(path);
    if (*path_base(path) == '\0')
        return fail(error, "cannot write '%s': that is not a file's name", path);
    if (create(draft, directory, 0666) < 0)
        return fail_errno(error, "cannot write %s", path);
    return 0;
}

static int publish(void *context, struct error *error)
{
    struct draft *draft = context;
    if (draft->is_fifo)
        draft->stream = open(draft->path, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (draft->is_fifo || draft->path == NULL) {
        if (draft->stream < 0 || file_copy_all(draft->fd, draft->stream) < 0)
            return fail_errno(error, "cannot write the output");
        return 0;
    }
    if (fsync(draft->fd) < 0)
        return fail_errno(error, "cannot write %s", draft->path);
    if (draft->temporary == NULL) {
        if (unnamed_link(draft->fd, AT_FDCWD, draft->path) == 0)
            return 0;
        AUTO_FREE char *directory = directory_of(draft->path);
        draft->temporary = temporary_name(directory);
        if (unnamed_link(draft->fd, AT_FDCWD, draft->temporary) < 0)
            return fail_errno(error, "cannot write %s", draft->path);
    }
    if (rename(draft->temporary, draft->path) < 0)
        return fail_errno(error, "cannot write %s", draft->path);
    return 0;
}

int draft_open(struct draft *draft, const char *path, struct error *error)
{
    *draft = (struct draft)DRAFT_NONE;
    const bool is_stream = path == NULL || names_stream(path);
    if ((is_stream ? open_for_stream : open_for_file)(draft, path, error) < 0)
        return -1;
    const struct deputy_task task = {.act = publish, .tidy = remove_temporary, .context = draft};
    return draft->path ? deputy_start(&draft->publisher, task, error) : 0;
}

int draft_publish(struct draft *draft, struct error *error)
{
    return draft->path ? deputy_ask(&draft->publisher, error) : publish(draft, error);
}

void draft_close(struct draft *draft)
{
    deputy_dismiss(&draft->publisher);
    remove_temporary(draft);
    cleanup_close(&draft->fd);
    cleanup_close(&draft->stream);
    free(draft->path);
    *draft = (struct draft)DRAFT_NONE;
}
