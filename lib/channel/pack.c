#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "base/program.h"
#include "channel/frame.h"
#include "channel/tree.h"

struct packer {
    tree_filter *admit;
    void *context;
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

/* Enough for any header with its name and link target. */
static int make_room(struct packer *packer, struct error *error)
{
    return TREE_BUFFER - packer->length < TREE_HEADER + 2 * PATH_MAX ? flush(packer, error) : 0;
}

static void add(struct packer *packer, const void *bytes, size_t length)
{
    memcpy(packer->buffer + packer->length, bytes, length);
    packer->length += length;
}

void tree_put_header(uint8_t *bytes, struct tree_header header)
{
    bytes = put_le(bytes, header.mode, 4);
    bytes = put_le(bytes, header.name_length, 2);
    bytes = put_le(bytes, header.size, 8);
    bytes = put_le(bytes, (uint64_t)header.modified.tv_sec, 8);
    put_le(bytes, (uint64_t)header.modified.tv_nsec, 4);
}

static void add_header(struct packer *packer, const struct walk_entry *entry,
                       const struct stat *status, uint64_t size)
{
    const char *name = *entry->below ? entry->name : "";
    tree_put_header(packer->buffer + packer->length,
                    (struct tree_header){status->st_mode, strlen(name), size, status->st_mtim});
    packer->length += TREE_HEADER;
    add(packer, name, strlen(name));
}

static int add_file(struct packer *packer, const struct walk_entry *entry, struct error *error)
{
    struct stat status;
    AUTO_CLOSE int fd =
        openat(entry->directory, entry->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && *entry->below && (errno == EACCES || errno == ENOENT)) {
        report("warning: leaving out %s: %s", entry->path, strerror(errno));
        return 0;
    }
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot read %s", entry->path);
    if (!S_ISREG(status.st_mode))
        return fail(error, "cannot copy %s: it was replaced meanwhile", entry->path);

    add_header(packer, entry, &status, (uint64_t)status.st_size);
    for (size_t left = (size_t)status.st_size; left > 0;) {
        if (make_room(packer, error) < 0)
            return -1;
        ssize_t count =
            read(fd, packer->buffer + packer->length, MIN(left, TREE_BUFFER - packer->length));
        if (count < 0)
            return fail_errno(error, "cannot read %s", entry->path);
        if (count == 0)
            return fail(error, "cannot copy %s: it shrank meanwhile", entry->path);
        packer->length += (size_t)count;
        left -= (size_t)count;
    }
    return 0;
}

static int visit(void *context, const struct walk_entry *entry, struct error *error)
{
    struct packer *packer = context;
    if (*entry->below && !packer->admit(packer->context, entry))
        return WALK_SKIP;
    if (make_room(packer, error) < 0)
        return -1;

    if (S_ISREG(entry->status.st_mode))
        return add_file(packer, entry, error);
    if (S_ISDIR(entry->status.st_mode)) {
        add_header(packer, entry, &entry->status, 0);
    } else if (S_ISLNK(entry->status.st_mode)) {
        AUTO_FREE char *target = walk_read_link(entry, error);
        if (target == NULL)
            return -1;
        add_header(packer, entry, &entry->status, strlen(target));
        add(packer, target, strlen(target));
    } else if (*entry->below == '\0') {
        return fail(error, "cannot copy %s: it is neither a file nor a directory", entry->path);
    }
    return 0;
}

static int leave(void *context, struct error *error)
{
    static const uint8_t end[TREE_HEADER] = {0};
    if (make_room(context, error) < 0)
        return -1;
    add(context, end, sizeof(end));
    return 0;
}

int tree_pack(const char *root, tree_filter *admit, void *context, int fd, struct error *error)
{
    AUTO_FREE struct packer *packer = mem_alloc(sizeof(*packer));
    packer->admit = admit;
    packer->context = context;
    packer->fd = fd;
    if (walk_tree(root, &(struct walker){visit, leave, packer}, error) < 0)
        return -1;
    return flush(packer, error);
}
