#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "channel/entry.h"
#include "channel/ledger.h"

/* A directory that is being filled. */
struct level {
    struct tree_header header;
    int fd;
    size_t path_length;
};

struct unpacker {
    /* May be NULL. */
    struct text *records;
    /* Of the entry in hand, from the root down. */
    struct text below;
    uint64_t contents;
    VEC(struct level) levels;
    struct entry_reader reader;
};

/* With a name of "", `directory` is the entry itself. */
static int note(const struct unpacker *unpacker, int directory, const char *name, const char *below)
{
    struct stat status;
    if (unpacker->records == NULL)
        return 0;
    if (fstatat(directory, name, &status, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    struct stamp stamp = stamp_read(directory, name, below, &status);
    stamp.contents = unpacker->contents;
    ledger_note(unpacker->records, below, &stamp);
    return 0;
}

static int enter_directory(struct unpacker *unpacker, int parent, const char *name)
{
    const int fd = mkdirat(parent, name, 0700) < 0
                       ? -1
                       : openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    vec_push(&unpacker->levels,
             (struct level){unpacker->reader.header, fd, unpacker->below.length});
    return 0;
}

/* The mode comes last, since it may forbid writing. */
static int leave_directory(struct unpacker *unpacker)
{
    errno = EPROTO;
    if (unpacker->levels.count == 0)
        return -1;
    const struct level *level = &unpacker->levels.items[--unpacker->levels.count];
    AUTO_CLOSE int fd = level->fd;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, level->header.modified};
    if (fchmod(fd, level->header.mode & (ACCESSPERMS | S_ISVTX)) < 0 || futimens(fd, times) < 0)
        return -1;
    return note(unpacker, fd, "", text_string(&unpacker->below));
}

/* Sets errno only. */
static int take_entry(struct unpacker *unpacker, const char *root)
{
    struct entry_reader *reader = &unpacker->reader;
    const size_t depth = unpacker->levels.count;
    const struct level *above = depth ? &unpacker->levels.items[depth - 1] : NULL;
    text_truncate(&unpacker->below, above ? above->path_length : 0);
    if (entry_next(reader) < 0)
        return -1;
    unpacker->contents = unpacker->records ? entry_hash(reader) : 0;
    if (reader->header.mode == 0)
        return leave_directory(unpacker);
    text_addf(&unpacker->below, "%s%s", depth > 1 ? "/" : "", reader->name);
    const int parent = above ? above->fd : AT_FDCWD;
    const int top = above ? unpacker->levels.items[0].fd : AT_FDCWD;
    const char *name = above ? reader->name : root;
    if (S_ISDIR(reader->header.mode))
        return enter_directory(unpacker, parent, name);
    if (entry_make(reader, top, parent, name) < 0 ||
        (entry_is_hard_link(reader) && note(unpacker, parent, name, reader->target) < 0))
        return -1;
    return note(unpacker, parent, name, unpacker->below.data);
}

int tree_unpack(int fd, const char *root, struct text *records, struct error *error)
{
    AUTO_FREE struct unpacker *unpacker = mem_alloc(sizeof(*unpacker));
    unpacker->reader.fd = fd;
    unpacker->records = records;
    const mode_t mask = umask(0);
    int result;
    do
        result = take_entry(unpacker, root);
    while (result == 0 && unpacker->levels.count > 0);
    if (result < 0 && errno == ENODATA)
        error_set(error, "the files stopped coming");
    else if (result < 0)
        error_set_errno(error, "cannot copy ./%s", text_string(&unpacker->below));
    umask(mask);

    vec_each (level, &unpacker->levels)
        close(level->fd);
    free(unpacker->levels.items);
    text_free(&unpacker->below);
    return result;
}
