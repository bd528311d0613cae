#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "base/first_names.h"
#include "base/path.h"
#include "base/program.h"
#include "channel/diff.h"
#include "channel/frame.h"

enum {
    EDIT_TRIES = 3
};

struct packer {
    const struct tree_source *source;
    struct first_names links;
    int fd;
    size_t length;
    uint8_t buffer[TREE_BUFFER];
};

static int flush(struct packer *packer, struct error *error)
{
    if (write_all(packer->fd, packer->buffer, packer->length) < 0)
        return fail_errno(error, "cannot send files");
    packer->length = 0;
    return 0;
}

static int add(struct packer *packer, const void *bytes, size_t length, struct error *error)
{
    if (TREE_BUFFER - packer->length < length && flush(packer, error) < 0)
        return -1;
    if (length > TREE_BUFFER)
        return write_all(packer->fd, bytes, length) < 0 ? fail_errno(error, "cannot send files")
                                                        : 0;
    memcpy(packer->buffer + packer->length, bytes, length);
    packer->length += length;
    return 0;
}

static int add_header(struct packer *packer, const char *name, const struct stat *status,
                      mode_t bits, uint64_t size, struct error *error)
{
    uint8_t header[TREE_HEADER];
    uint8_t *next = put_le(header, status->st_mode | bits, 4);
    next = put_le(next, strlen(name), 2);
    next = put_le(next, size, 8);
    next = put_le(next, (uint64_t)status->st_mtim.tv_sec, 8);
    put_le(next, (uint64_t)status->st_mtim.tv_nsec, 4);
    return add(packer, header, sizeof(header), error) < 0 ? -1
                                                          : add(packer, name, strlen(name), error);
}

static int add_whole(struct packer *packer, const char *name, const struct stat *status,
                     mode_t bits, const char *bytes, size_t length, struct error *error)
{
    return add_header(packer, name, status, bits, length, error) < 0
               ? -1
               : add(packer, bytes, length, error);
}

static int add_data(struct packer *packer, int fd, off_t start, off_t end, struct error *error)
{
    while (start < end) {
        if (packer->length == TREE_BUFFER && flush(packer, error) < 0)
            return -1;
        const ssize_t count =
            pread(fd, packer->buffer + packer->length,
                  MIN((size_t)(end - start), TREE_BUFFER - packer->length), start);
        if (count == 0)
            errno = ENODATA;
        if (count <= 0)
            return fail_errno(error, "%s", count ? "cannot read it" : "it shrank meanwhile");
        packer->length += (size_t)count;
        start += count;
    }
    return 0;
}

static int add_stretches(struct packer *packer, int fd, off_t size, struct error *error)
{
    for (off_t start = 0, end;; start = end) {
        end = file_next_data(fd, &start, size);
        uint8_t place[16];
        put_le(put_le(place, (uint64_t)start, 8), (uint64_t)(end - start), 8);
        if (add(packer, place, sizeof(place), error) < 0 ||
            add_data(packer, fd, start, end, error) < 0)
            return -1;
        if (start == end)
            return 0;
    }
}

static int add_file(struct packer *packer, const struct walk_entry *entry, const char *name,
                    struct error *error)
{
    const struct tree_source *source = packer->source;
    struct stat status;
    AUTO_CLOSE int fd = openat(entry->directory, entry->name,
                               O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 && errno == EACCES && *entry->below)
        report("warning: leaving out %s: %s", entry->path, strerror(errno));
    /* What has been replaced since it was seen is a change that the ledger will show. */
    if (fd < 0 && *entry->below && (errno == EACCES || errno == ENOENT || errno == ELOOP))
        return 0;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot read %s", entry->path);
    if (!S_ISREG(status.st_mode))
        return 0;
    AUTO_TEXT struct text shown = {0};
    const int is_shown =
        source->show ? source->show(source->context, entry->path, fd, &shown, error) : 0;
    if (is_shown != 0)
        return is_shown < 0
                   ? -1
                   : add_whole(packer, name, &status, 0, text_string(&shown), shown.length, error);
    const char *first =
        source->is_plain ? NULL : first_names_meet(&packer->links, &status, entry->below);
    if (first != NULL && strlen(first) < PATH_MAX && !str_equal(first, entry->below))
        return add_whole(packer, name, &status, TREE_LINK, first, strlen(first), error);
    const bool is_sparse = !source->is_plain && status.st_blocks * 512 < status.st_size;
    if (add_header(packer, name, &status, is_sparse ? TREE_SPARSE : 0, (uint64_t)status.st_size,
                   error) < 0 ||
        (is_sparse ? add_stretches(packer, fd, status.st_size, error)
                   : add_data(packer, fd, 0, status.st_size, error)) < 0)
        return fail_prefix(error, "cannot copy %s", entry->path);
    return 0;
}

static int add_entry(struct packer *packer, const struct walk_entry *entry, const char *name,
                     struct error *error)
{
    const mode_t mode = entry->status.st_mode;
    /* The host's git holds that for its own index, and it would stop every git in the copy. */
    if (S_ISREG(mode))
        return is_git_index_lock(entry->below) ? 0 : add_file(packer, entry, name, error);
    if (S_ISDIR(mode) || (S_ISFIFO(mode) && *entry->below && !packer->source->is_plain))
        return add_header(packer, name, &entry->status, 0, 0, error);
    if (!S_ISLNK(mode))
        return *entry->below ? 0
                             : fail(error, "cannot copy %s: it is neither a file nor a directory",
                                    entry->path);
    AUTO_FREE char *target = walk_read_link(entry, error);
    if (target == NULL)
        return error->code == ENOENT || error->code == EINVAL ? 0 : -1;
    return add_whole(packer, name, &entry->status, 0, target, strlen(target), error);
}

static int visit(void *context, const struct walk_entry *entry, struct error *error)
{
    struct packer *packer = context;
    const struct tree_source *source = packer->source;
    if (*entry->below && source->admit && !source->admit(source->context, entry))
        return WALK_SKIP;
    if (entry->depth > DEEPEST_PATH + 1)
        return fail(error, "cannot copy %.200s: it is more than %d directories deep", entry->path,
                    DEEPEST_PATH);
    return add_entry(packer, entry, *entry->below ? entry->name : "", error);
}

static int add_end(void *packer, struct error *error)
{
    return add_header(packer, "", &(struct stat){0}, 0, 0, error);
}

static struct packer *packer_new(const struct tree_source *source, int fd)
{
    struct packer *packer = mem_alloc(sizeof(*packer));
    packer->source = source;
    packer->fd = fd;
    return packer;
}

static int packer_end(struct packer *packer, int result, struct error *error)
{
    if (result == 0)
        result = flush(packer, error);
    first_names_free(&packer->links);
    free(packer);
    return result;
}

int tree_pack(const struct tree_source *source, int fd, struct error *error)
{
    struct packer *packer = packer_new(source, fd);
    return packer_end(
        packer, walk_tree(source->root, &(struct walker){visit, add_end, packer}, error), error);
}

/* A file that is being written anew may shrink while it is read. It differs again next time. */
static int add_edit(struct packer *packer, int root, const char *below, struct error *error)
{
    AUTO_FREE char *path = path_join(packer->source->root, below);
    AUTO_FREE char *above = str_format("./%.*s", (int)(path_base(below) - below), below);
    AUTO_CLOSE int parent = open_resolving(root, above, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    struct walk_entry entry = {parent, path_base(below), path, below};
    if (parent < 0 || fstatat(parent, entry.name, &entry.status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES
                   ? 0
                   : fail_errno(error, "cannot read %s", path);
    if (flush(packer, error) < 0)
        return -1;
    const off_t start = lseek(packer->fd, 0, SEEK_CUR);
    for (int tries = 0; tries < EDIT_TRIES; tries++) {
        if (add_entry(packer, &entry, below, error) == 0)
            return 0;
        packer->length = 0;
        if (error->code != ENODATA || ftruncate(packer->fd, start) < 0 ||
            lseek(packer->fd, start, SEEK_SET) < 0)
            return -1;
    }
    return 0;
}

int tree_pack_edits(const struct tree_source *source, const struct diff *diff, int fd,
                    struct error *error)
{
    AUTO_CLOSE int root = open(source->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return fail_errno(error, "cannot open %s", source->root);
    struct packer *packer = packer_new(source, fd);
    int result = 0;
    for (size_t i = diff->gone.count; result == 0 && i-- > 0;)
        result = add_header(packer, diff->gone.items[i].below, &(struct stat){0}, 0, 0, error);
    vec_each (difference, &diff->present) {
        if (result == 0 && *difference->below != '\0')
            result = add_edit(packer, root, difference->below, error);
    }
    return packer_end(packer, result < 0 ? -1 : add_end(packer, error), error);
}
