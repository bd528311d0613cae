#include "changes/upper.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/first_names.h"
#include "base/walk.h"

struct packer {
    struct writer writer;
    /* With a leading slash. */
    struct text path;
    size_t depth;
    struct first_names links;
    VEC(struct piece) pieces;
};

/* A name that would read as a whiteout keeps its slash, so it is refused and deletes nothing. */
static const char *entry_name(const struct packer *packer)
{
    return packer->path.data + (strstr(packer->path.data, "/" WHITEOUT_PREFIX) ? 0 : 1);
}

/* Sets *loosened if the caller has to put the mode back. */
static int open_anyway(int directory, const char *name, mode_t mode, bool *loosened)
{
    const mode_t needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    *loosened = (mode & needed) != needed &&
                fchmodat(directory, name, (mode & ALLPERMS) | needed, AT_SYMLINK_NOFOLLOW) == 0;
    return openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static int pack_data(struct packer *packer, int fd, struct content *content, struct error *error)
{
    packer->pieces.count = 0;
    for (off_t end = 0; (uint64_t)end < content->size;) {
        const off_t start = lseek(fd, end, SEEK_DATA);
        if (start < 0 && errno == ENXIO)
            break;
        if (start < 0 || (end = lseek(fd, start, SEEK_HOLE)) < 0)
            return fail_errno(error, "cannot read");
        if ((uint64_t)end > content->size)
            return fail(error, "it is still being written");
        vec_push(&packer->pieces,
                 (struct piece){(uint64_t)start, (uint64_t)start, (uint64_t)(end - start)});
    }
    content->pieces = packer->pieces.items;
    content->piece_count = packer->pieces.count;
    return writer_add(&packer->writer, entry_name(packer), content, fd, NULL, error);
}

static int pack_entry(struct packer *packer, int directory, const char *name, struct error *error);

static int pack_children(struct packer *packer, int fd, struct error *error)
{
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(fd, ".", &names, error) < 0)
        return fail_errno(error, "cannot list");
    strlist_sort(&names);
    const size_t length = packer->path.length;
    vec_each (name, &names) {
        text_addf(&packer->path, "/%s", *name);
        if (packer->path.length > 2 * PATH_MAX)
            return fail(error, "the path is too long");
        if (pack_entry(packer, fd, *name, error) < 0)
            return -1;
        text_truncate(&packer->path, length);
    }
    return 0;
}

static int pack_directory(struct packer *packer, int fd, const struct content *content,
                          struct error *error)
{
    char opaque = 0;
    if (fgetxattr(fd, "user.overlay.opaque", &opaque, 1) < 0 && errno != ENODATA &&
        errno != ENOTSUP)
        return fail_errno(error, "cannot read its attributes");
    if (writer_add(&packer->writer, entry_name(packer), content, -1, NULL, error) < 0 ||
        (opaque == 'y' && writer_add_opaque(&packer->writer, entry_name(packer), error) < 0))
        return -1;
    /* A directory this deep will be refused, with everything below it. */
    if (packer->depth >= DEEPEST_PATH)
        return 0;
    packer->depth++;
    const int result = pack_children(packer, fd, error);
    packer->depth--;
    return result;
}

/* On failure, packer->path is the path at fault. */
static int pack_entry(struct packer *packer, int directory, const char *name, struct error *error)
{
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(error, "cannot read");
    const mode_t mode = status.st_mode;
    if (S_ISCHR(mode) && status.st_rdev == 0)
        return writer_add_whiteout(&packer->writer, entry_name(packer), error);
    /* A socket is of no use once its process has ended. */
    if (S_ISSOCK(mode))
        return 0;

    char target[PATH_MAX] = "";
    if (S_ISLNK(mode) && readlinkat(directory, name, target, sizeof(target) - 1) < 0)
        return fail_errno(error, "cannot read");
    struct content content = {
        .mode = mode,
        .modified = status.st_mtim,
        .size = S_ISREG(mode) ? (uint64_t)status.st_size : 0,
        .target = S_ISLNK(mode) ? target : NULL,
    };
    const char *link = *entry_name(packer) == '/'
                           ? NULL
                           : first_names_meet(&packer->links, &status, entry_name(packer));
    if (link != NULL || (!S_ISDIR(mode) && content.size == 0))
        return writer_add(&packer->writer, entry_name(packer), &content, -1, link, error);

    bool loosened;
    AUTO_CLOSE int fd = open_anyway(directory, name, mode, &loosened);
    const int result = fd < 0          ? fail_errno(error, "cannot read")
                       : S_ISDIR(mode) ? pack_directory(packer, fd, &content, error)
                                       : pack_data(packer, fd, &content, error);
    if (loosened)
        fchmod(fd, mode & ALLPERMS);
    return result;
}

int upper_pack(const char *upper, struct sink *sink, struct error *error)
{
    struct stat status;
    bool loosened = false;
    AUTO_FREE char *path = realpath(upper, NULL);
    AUTO_CLOSE int fd = path == NULL || stat(path, &status) < 0
                            ? -1
                            : open_anyway(AT_FDCWD, path, status.st_mode, &loosened);
    if (fd < 0)
        return fail_errno(error, "cannot read %s", upper);
    struct packer packer = {0};
    const bool packed =
        writer_open(&packer.writer, sink, error) == 0 &&
        writer_add(&packer.writer, ".", &(struct content){status.st_mode}, -1, NULL, error) == 0 &&
        pack_children(&packer, fd, error) == 0 && writer_finish(&packer.writer, error) == 0;
    if (!packed && packer.path.length > 0 && !packer.writer.sink_failed)
        error_prefix(error, "%.300s", packer.path.data + 1);
    if (loosened)
        fchmod(fd, status.st_mode & ALLPERMS);
    writer_close(&packer.writer);
    first_names_free(&packer.links);
    free(packer.pieces.items);
    text_free(&packer.path);
    return packed ? 0 : -1;
}
