#include "changes/host.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

static struct timespec time_of(struct statx_timestamp stamp)
{
    return (struct timespec){stamp.tv_sec, stamp.tv_nsec};
}

struct sighting host_look(int directory, const char *name, struct entry_facts *facts)
{
    struct statx found;
    struct stat parent;
    if (directory < 0)
        return (struct sighting){0};
    if (statx(directory, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_BASIC_STATS, &found) <
        0) {
        facts->host_unreadable = errno != ENOENT;
        return (struct sighting){0};
    }
    facts->host_mode = found.stx_mode;
    /* A btrfs subvolume is no mount, but nothing can be renamed into it either. */
    facts->host_is_mount = (found.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 ||
                           (S_ISDIR(found.stx_mode) && fstat(directory, &parent) == 0 &&
                            parent.st_dev != makedev(found.stx_dev_major, found.stx_dev_minor));
    return (struct sighting){
        .mode = found.stx_mode,
        .linked = found.stx_nlink > 1,
        .inode = found.stx_ino,
        .size = (off_t)found.stx_size,
        .modified = time_of(found.stx_mtime),
        .changed = time_of(found.stx_ctime),
    };
}

void host_shelter(const struct workspace *workspace, const char *path, struct entry_facts *facts)
{
    AUTO_FREE char *absolute = path_join(workspace->path, path);
    facts->shelter = shelter_of(workspace->guards, absolute, facts->mode, facts->host_mode);
}

int host_enter(int directory, const char *name)
{
    return openat(directory, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool is_recent(const struct workspace *workspace, struct timespec time)
{
    const time_t seconds = (time_t)(workspace->since / 1000000000);
    if (workspace->since == NO_CONFLICTS || time.tv_sec != seconds)
        return workspace->since != NO_CONFLICTS && time.tv_sec > seconds;
    /* Some file systems keep whole seconds only. */
    return time.tv_nsec == 0 || time.tv_nsec >= (long)(workspace->since % 1000000000);
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool host_is_unchanged(int directory, const char *name, const struct sighting *before)
{
    struct entry_facts facts = {0};
    const struct sighting now = host_look(directory, name, &facts);
    /* Replacing one name of a file moves the change time that its other names show. */
    return !facts.host_unreadable && now.mode == before->mode && now.inode == before->inode &&
           now.size == before->size && same_time(now.modified, before->modified) &&
           (before->linked || same_time(now.changed, before->changed));
}

/* Compares a stretch of a file with the layer from `source` on, or if `layer` is -1 with zeroes. */
static bool stretch_matches(int fd, uint64_t at, uint64_t end, int layer, uint64_t source)
{
    char have[32768], want[sizeof(have)];
    memset(want, 0, sizeof(want));
    while (at < end) {
        const off_t data = layer < 0 ? lseek(fd, (off_t)at, SEEK_DATA) : (off_t)at;
        if (data < 0 || (uint64_t)data >= end)
            return data >= 0 || errno == ENXIO;
        at = (uint64_t)data;
        const size_t size = end - at < sizeof(have) ? end - at : sizeof(have);
        if (pread(fd, have, size, (off_t)at) != (ssize_t)size ||
            (layer >= 0 && pread(layer, want, size, (off_t)source) != (ssize_t)size) ||
            memcmp(have, want, size) != 0)
            return false;
        at += size;
        source += size;
    }
    return true;
}

static bool data_matches(int fd, const struct content *content, int layer)
{
    uint64_t at = 0;
    for (size_t i = 0; i < content->piece_count; i++) {
        const struct piece *piece = &content->pieces[i];
        if (!stretch_matches(fd, at, piece->offset, -1, 0))
            return false;
        at = piece->offset + piece->length;
        if (!stretch_matches(fd, piece->offset, at, layer, piece->source))
            return false;
    }
    return stretch_matches(fd, at, content->size, -1, 0);
}

bool host_has_content(int directory, const char *name, const struct content *content, int layer)
{
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (S_ISLNK(content->mode)) {
        char target[PATH_MAX] = "";
        return readlinkat(directory, name, target, sizeof(target) - 1) > 0 &&
               str_equal(target, content->target);
    }
    if (status.st_mode != content->mode || !S_ISREG(content->mode))
        return status.st_mode == content->mode;
    if ((uint64_t)status.st_size != content->size)
        return false;
    AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && data_matches(fd, content, layer);
}

void host_survey(const struct workspace *workspace, int directory, const char *name,
                 struct text *path, struct survey *survey)
{
    struct error ignored;
    AUTO_CLOSE int fd = host_enter(directory, name);
    AUTO_STRLIST struct strlist names = {0};
    if (fd < 0 || path->length >= PATH_MAX || directory_list(fd, ".", &names, &ignored) < 0)
        survey->refusal = REFUSAL_UNREADABLE;
    const size_t length = path->length;
    vec_each (child, &names) {
        if (survey->refusal != REFUSAL_NONE)
            break;
        text_addf(path, "/%s", *child);
        struct entry_facts facts = {
            .name = *child,
            .parent_type = S_IFDIR,
        };
        const struct sighting found = host_look(fd, *child, &facts);
        host_shelter(workspace, path->data, &facts);
        survey->refusal = judge_entry(&facts);
        if (is_recent(workspace, found.changed)) {
            survey->changed = true;
            survey->written |= is_recent(workspace, found.modified);
        }
        if (S_ISDIR(found.mode) && survey->refusal == REFUSAL_NONE)
            host_survey(workspace, fd, *child, path, survey);
        text_truncate(path, length);
    }
}
