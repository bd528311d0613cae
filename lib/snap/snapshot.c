#include "snap/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/file.h"
#include "base/path.h"

enum {
    READ_FLAGS = O_RDONLY | O_NONBLOCK | O_CLOEXEC,
    /* Reading a file of this size costs no more than a few system calls. */
    SMALL = 64 * 1024,
};

static int read_manifest(struct snapshot *snapshot, const char *path, struct error *error)
{
    snapshot->path = realpath(path, NULL);
    if (snapshot->path == NULL ||
        (snapshot->directory = open(snapshot->path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_errno(error, "cannot open it");
    AUTO_TEXT struct text bytes = {0};
    if (file_read(snapshot->directory, SNAP_MANIFEST, SNAP_MANIFEST_MOST, &bytes, error) < 0)
        return -1;
    return snap_manifest_parse(cursor_over(bytes.data, bytes.length), &snapshot->manifest, error);
}

struct snapshot *snapshot_open(const char *path, struct error *error)
{
    struct snapshot *snapshot = mem_alloc(sizeof(*snapshot));
    snapshot->directory = -1;
    if (read_manifest(snapshot, path, error) == 0)
        return snapshot;
    error_prefix(error, "the snapshot %s", path);
    if (error->code != EACCES)
        error_advise(error, "fcsnap create makes one");
    snapshot_close(snapshot);
    return NULL;
}

void snapshot_close(struct snapshot *snapshot)
{
    if (snapshot == NULL)
        return;
    snap_manifest_free(&snapshot->manifest);
    cleanup_close(&snapshot->directory);
    free(snapshot->path);
    free(snapshot);
}

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static bool is_untouched(const struct snap_file *file, const struct stat *status)
{
    return (uint64_t)status->st_size == file->size && nanoseconds(status->st_mtim) == file->time;
}

/* A copy has a new time. An empty file in the cache says that it has been read and found good. */
static char *receipt_for(const struct snap_file *file, const struct stat *status)
{
    struct error ignored;
    AUTO_FREE char *cache = dirs_cache("checked", &ignored);
    return cache ? str_format("%s/%s-%jx-%jx-%" PRIx64, cache, file->digest.hex,
                              (uintmax_t)status->st_dev, (uintmax_t)status->st_ino,
                              nanoseconds(status->st_ctim))
                 : NULL;
}

/* The error's text is written to follow the file's name, as in "PATH is missing". */
static int compare(const struct snap_file *file, int fd, bool thorough, struct error *error)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot be opened");
    if (!S_ISREG(status.st_mode))
        return fail(error, "is not a regular file");
    if ((uint64_t)status.st_size != file->size)
        return fail(error, "has %jd bytes, not %" PRIu64, (intmax_t)status.st_size, file->size);
    thorough |= file->size <= SMALL;
    if (!thorough && is_untouched(file, &status))
        return 0;
    AUTO_FREE char *receipt = thorough ? NULL : receipt_for(file, &status);
    if (receipt != NULL && access(receipt, F_OK) == 0)
        return 0;

    struct checksum found;
    if (contents_copy(fd, file->size, -1, &found) < 0)
        return fail_errno(error, "cannot be read");
    if (!str_equal(found.hex, file->digest.hex))
        return fail(error, "has other contents");
    if (receipt != NULL)
        mknod(receipt, S_IFREG | 0600, 0);
    return 0;
}

/* A link could hand any file of the user's to the guest. */
int snapshot_open_part(const struct snapshot *snapshot, enum snap_part part)
{
    return openat(snapshot->directory, snap_part_names[part], READ_FLAGS | O_NOFOLLOW);
}

int snapshot_check_part(const struct snapshot *snapshot, enum snap_part part, struct error *error)
{
    const struct snap_file *file = &snapshot->manifest.files[part];
    if (!file->present)
        return 0;
    AUTO_CLOSE int fd = snapshot_open_part(snapshot, part);
    struct error why;
    if (compare(file, fd, snapshot->thorough, &why) == 0)
        return 0;
    error_set(error, "it is damaged: its file '%s' %s", snap_part_names[part], why.text);
    return snapshot_refuse(snapshot, part == PART_LAYER ? REMEDY_REMAKE : REMEDY_RESAVE, error);
}

int snapshot_check_outside(const struct snapshot *snapshot, enum snap_part part, const char *path,
                           struct error *error)
{
    AUTO_CLOSE int fd = open(path, READ_FLAGS);
    struct error why;
    if (compare(&snapshot->manifest.files[part], fd, snapshot->thorough, &why) == 0)
        return 0;
    return fail(error, "it was made with another %s: %s %s",
                part == PART_ROOTFS ? "root image" : "guest kernel", path, why.text);
}

bool snapshot_knows(const struct snapshot *snapshot, enum snap_part part, const char *path)
{
    struct stat status;
    return !snapshot->thorough && stat(path, &status) == 0 &&
           is_untouched(&snapshot->manifest.files[part], &status);
}

int snapshot_check_in_place(const struct snapshot *snapshot, struct error *error)
{
    struct stat then;
    struct stat now;
    if (fstat(snapshot->directory, &then) == 0 && stat(snapshot->path, &now) == 0 &&
        then.st_dev == now.st_dev && then.st_ino == now.st_ino)
        return 0;
    return fail(error, "the snapshot %s was moved or replaced during the restore", snapshot->path);
}

int snapshot_copy_part(const struct snapshot *snapshot, enum snap_part part, struct error *error)
{
    const struct snap_manifest *manifest = &snapshot->manifest;
    AUTO_CLOSE int fd = snapshot_open_part(snapshot, part);
    AUTO_CLOSE int copy = memfd_create(snap_part_names[part], MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || copy < 0 ||
        (part == PART_DISK ? contents_unpack(fd, manifest->disk, copy)
                           : contents_copy(fd, manifest->files[part].size, copy, NULL)) < 0 ||
        ((part == PART_DISK || part == PART_LAYER || part == PART_MEMORY) &&
         fcntl(copy, F_ADD_SEALS, F_SEAL_GROW) < 0))
        return fail_errno(error, "cannot copy %s/%s", snapshot->path, snap_part_names[part]);
    return fd_take(&copy);
}

char *snapshot_remedy(const struct snapshot *snapshot, enum remedy remedy)
{
    const struct snap_manifest *manifest = &snapshot->manifest;
    struct text line = {0};
    if (remedy == REMEDY_REMAKE && !manifest->is_fork) {
        text_add(&line, "cd ");
        text_add_shell(&line, manifest->directory);
        text_add(&line, manifest->gated ? " && egressctl run -p POLICY -- " : " && ");
    }
    text_add(&line, "fcsnap create ");
    text_add_shell(&line, snapshot->path);
    if (remedy == REMEDY_RESAVE && !manifest->is_fork) {
        text_add(&line, " --from ");
        text_add_shell(&line, snapshot->path);
        return text_take(&line);
    }
    vec_each (word, &manifest->words) {
        text_add(&line, " ");
        text_add_shell(&line, *word);
    }
    return text_take(&line);
}

int snapshot_refuse(const struct snapshot *snapshot, enum remedy remedy, struct error *error)
{
    AUTO_FREE char *line = snapshot_remedy(snapshot, remedy);
    error_prefix(error, "the snapshot %s", snapshot->path);
    return fail_advise(error, "remake it with: %s", line);
}

int snap_file_describe(const char *path, struct snap_file *file, struct error *error)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, READ_FLAGS);
    if (fd < 0 || fstat(fd, &status) < 0 ||
        contents_copy(fd, (uint64_t)status.st_size, -1, &file->digest) < 0)
        return fail_errno(error, "cannot read %s", path);
    file->present = true;
    file->size = (uint64_t)status.st_size;
    file->time = nanoseconds(status.st_mtim);
    file->path = str_copy(path);
    return 0;
}
