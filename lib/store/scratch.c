#include "store/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <time.h>
#include <unistd.h>

#include "base/dirs.h"
#include "base/path.h"
#include "base/text.h"

#define STAMP "swept"

enum {
    /* Leaves room in a socket's 108 bytes for /NAME/tmp/pymp-XXXXXXXX/listener-XXXXXXXX. */
    LONGEST_PARENT = 58,
    SECONDS_BETWEEN_SWEEPS = 3600,
};

static int held_lock = -1;

int scratch_lock_fd(void)
{
    return held_lock;
}

char *scratch_note(const char *scratch, const char *suffix)
{
    AUTO_FREE char *link = str_format("%s%s", scratch, suffix);
    char text[PATH_MAX];
    const ssize_t length = readlink(link, text, sizeof(text));
    return length < 0 ? NULL : str_copy_n(text, (size_t)length);
}

static char *mount_point_of(const char *path)
{
    AUTO_FREE char *point = str_copy(path);
    struct statx status;
    do {
        if (statx(AT_FDCWD, point, AT_SYMLINK_NOFOLLOW, 0, &status) < 0 ||
            !(status.stx_attributes_mask & STATX_ATTR_MOUNT_ROOT))
            return NULL;
    } while (!(status.stx_attributes & STATX_ATTR_MOUNT_ROOT) && path_up(point));
    return str_copy(point);
}

char *scratch_volume_of(const char *path)
{
    AUTO_FREE char *point = mount_point_of(path);
    struct statfs system;
    struct stat status;
    if (point == NULL || statfs(point, &system) < 0 || stat(point, &status) < 0)
        return NULL;
    /* A tmpfs has a new identity after a reboot, and what was on it does not come back. */
    if (system.f_type == TMPFS_MAGIC)
        return str_format("tmpfs %s", point);
    /* Device numbers can change at a reboot, but NFS and FUSE give nothing better. */
    uint64_t identity;
    memcpy(&identity, &system.f_fsid, sizeof(identity));
    return str_format("%lx-%" PRIx64 "-%ju %s", (unsigned long)system.f_type,
                      identity ? identity : (uint64_t)status.st_dev, (uintmax_t)status.st_ino,
                      point);
}

void scratch_note_volume(const char *scratch, const char *workspace)
{
    AUTO_FREE char *volume = scratch_volume_of(workspace);
    AUTO_FREE char *noted = scratch_note(scratch, SCRATCH_VOLUME);
    AUTO_FREE char *link = str_format("%s" SCRATCH_VOLUME, scratch);
    if (volume == NULL || (noted != NULL && str_equal(noted, volume)))
        return;
    unlink(link);
    (void)!symlink(volume, link);
}

/* Each new scratch after the first makes a sweep due, so that removal keeps up with growth. */
static void ask_for_sweep(const char *parent)
{
    AUTO_FREE char *stamp = path_join(parent, STAMP);
    if (mknod(stamp, S_IFREG | 0600, 0) < 0)
        utimensat(AT_FDCWD, stamp, (struct timespec[2]){{0}}, AT_SYMLINK_NOFOLLOW);
}

bool scratch_take_sweep(void)
{
    AUTO_STRLIST struct strlist tops = {0};
    dirs_of_area(AREA_CACHE, &tops);
    bool due = false;
    vec_each (top, &tops) {
        AUTO_FREE char *stamp = path_join(*top, SCRATCH_STORE "/" STAMP);
        struct stat status;
        due |= lstat(stamp, &status) == 0 && status.st_uid == geteuid() &&
               llabs(time(NULL) - status.st_mtime) >= SECONDS_BETWEEN_SWEEPS &&
               utimensat(AT_FDCWD, stamp, NULL, AT_SYMLINK_NOFOLLOW) == 0;
    }
    return due;
}

/*
 * Waits only while cordon-gc renames this scratch. Gives -1 where there can be no lock, and the run
 * goes on: cordon-gc removes nothing that it cannot lock.
 */
static int share_lock(const char *scratch, bool *is_new)
{
    const int flags = O_RDWR | O_NOFOLLOW | O_CLOEXEC;
    AUTO_FREE char *path = str_format("%s" SCRATCH_LOCK, scratch);
    for (;;) {
        AUTO_CLOSE int fd = open(path, flags);
        *is_new = fd < 0 && errno == ENOENT;
        if (*is_new)
            fd = open(path, flags | O_CREAT, 0600);
        struct stat status;
        if (fd < 0 || flock(fd, LOCK_SH) < 0 || fstat(fd, &status) < 0)
            return -1;
        if (status.st_nlink > 0)
            return fd_take(&fd);
    }
}

static char *choose_parent(const char *workspace, struct error *error)
{
    AUTO_FREE char *cache = dirs_cache(SCRATCH_STORE, error);
    AUTO_FREE char *real = cache ? realpath(cache, NULL) : NULL;
    if (real != NULL && strlen(real) <= LONGEST_PARENT && !path_below(real, workspace))
        return str_copy(real);
    return dirs_temporary(SCRATCH_STORE, error);
}

char *scratch_claim(const char *workspace, struct error *error)
{
    AUTO_FREE char *parent = choose_parent(workspace, error);
    for (uint32_t number = (uint32_t)hash_bytes(workspace, strlen(workspace)); parent; number++) {
        AUTO_FREE char *scratch = str_format("%s/%08" PRIx32, parent, number);
        bool is_new;
        AUTO_CLOSE int lock = share_lock(scratch, &is_new);
        AUTO_FREE char *owner = scratch_note(scratch, SCRATCH_WORKSPACE);
        if (owner == NULL) {
            AUTO_FREE char *link = str_format("%s" SCRATCH_WORKSPACE, scratch);
            if (symlink(workspace, link) == 0 || errno == EEXIST)
                owner = scratch_note(scratch, SCRATCH_WORKSPACE);
            is_new = true;
        }
        if (owner == NULL) {
            error_set_errno(error, "cannot make a scratch directory in %s", parent);
            error_advise(error, "--scratch names another");
            return NULL;
        }
        if (!str_equal(owner, workspace))
            continue;
        if (is_new) {
            scratch_note_volume(scratch, workspace);
            ask_for_sweep(parent);
        }
        held_lock = fd_take(&lock);
        return str_copy(scratch);
    }
    return NULL;
}
