#include "ns/host_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

int host_parent(int directory, const char *path, bool make)
{
    const char *name = path_base(path);
    AUTO_FREE char *parent = name == path ? str_copy(".") : path_parent(path);
    const int fd = open_resolving(directory, parent, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    if (fd >= 0 || errno != ENOENT || !make || name == path)
        return fd;
    AUTO_CLOSE int above = host_parent(directory, parent, true);
    if (above < 0 || (mkdirat(above, path_base(parent), ACCESSPERMS) < 0 && errno != EEXIST))
        return -1;
    return host_parent(directory, path, false);
}

struct version version_read(int directory, const char *path)
{
    struct stat status;
    AUTO_CLOSE int parent = host_parent(directory, path, false);
    if (parent < 0 || fstatat(parent, path_base(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return (struct version){errno == ENOENT || errno == ENOTDIR ? 0 : S_IFIFO};
    struct version version = {status.st_mode & (S_IFMT | ACCESSPERMS)};
    if (S_ISLNK(status.st_mode)) {
        char target[PATH_MAX];
        const ssize_t length = readlinkat(parent, path_base(path), target, sizeof(target));
        text_add_n(&version.content, target, length < 0 ? 0 : (size_t)length);
    } else if (S_ISREG(status.st_mode)) {
        AUTO_CLOSE int fd =
            openat(parent, path_base(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0 || status.st_size > LARGEST_ADMITTED ||
            read_all(fd, LARGEST_ADMITTED, &version.content) < 0) {
            version_free(&version);
            version.mode = S_IFIFO;
        }
    }
    return version;
}

int version_replace(int directory, const char *path, const struct version *version)
{
    const char *name = path_base(path);
    AUTO_CLOSE int parent = host_parent(directory, path, version->mode != 0);
    if (parent < 0 || (unlinkat(parent, name, 0) < 0 && errno != ENOENT &&
                       (errno != EISDIR || unlinkat(parent, name, AT_REMOVEDIR) < 0)))
        return version->mode == 0 && errno == ENOENT ? 0 : -1;
    if (version->mode == 0)
        return 0;
    if (S_ISLNK(version->mode))
        return symlinkat(text_string(&version->content), parent, name);
    AUTO_CLOSE int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, text_string(&version->content), version->content.length) < 0)
        return -1;
    return fchmod(fd, version->mode & ACCESSPERMS);
}

int version_overwrite(int directory, const char *path, const struct version *version)
{
    struct stat status;
    const size_t length = version->content.length;
    AUTO_CLOSE int fd =
        open_resolving(directory, path, O_WRONLY | O_NONBLOCK | O_NOCTTY, RESOLVE_NO_SYMLINKS);
    if (fd < 0 || !S_ISREG(version->mode) || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return version_replace(directory, path, version);
    /* A full disk must not leave half of it, and a reader must not meet the old text's tail. */
    if (length > 0 && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)length) < 0 &&
        errno != EOPNOTSUPP)
        return -1;
    AUTO_TEXT struct text padded = {0};
    text_add_n(&padded, text_string(&version->content), length);
    while (padded.length < (size_t)status.st_size && padded.length < LARGEST_ADMITTED)
        text_add(&padded, "\n");
    if (write_all(fd, padded.data, padded.length) < 0 || ftruncate(fd, (off_t)length) < 0)
        return -1;
    const bool same_mode = (status.st_mode & ACCESSPERMS) == (version->mode & ACCESSPERMS);
    return same_mode ? 0 : fchmod(fd, version->mode & ACCESSPERMS);
}

int host_remove(int directory, const char *path, bool is_directory)
{
    AUTO_CLOSE int parent = host_parent(directory, path, false);
    return parent < 0 ? -1 : unlinkat(parent, path_base(path), is_directory ? AT_REMOVEDIR : 0);
}

static void list_one(int directory, const char *path, struct strlist *paths)
{
    struct error unreadable;
    AUTO_STRLIST struct strlist names = {0};
    AUTO_CLOSE int fd = open_resolving(directory, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    if (fd < 0 || directory_list(fd, ".", &names, &unreadable) < 0)
        return;
    strlist_sort(&names);
    vec_each (name, &names)
        strlist_adopt(paths, path_join(path, *name));
}

void host_list(int directory, const char *path, size_t most, struct strlist *paths)
{
    size_t next = paths->count;
    list_one(directory, path, paths);
    while (next < paths->count && paths->count < most)
        list_one(directory, paths->items[next++], paths);
}

mode_t host_type(const char *path)
{
    struct stat status;
    return path != NULL && lstat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}
