#include "changes/host.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

#define SECOND UINT64_C(1000000000)

static uint64_t time_of(struct statx_timestamp stamp)
{
    return (uint64_t)stamp.tv_sec * SECOND + stamp.tv_nsec;
}

struct stamp host_look(int directory, const char *name, struct entry_facts *facts)
{
    struct statx found;
    struct stat parent;
    if (directory < 0)
        return (struct stamp){0};
    if (statx(directory, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_BASIC_STATS, &found) <
        0) {
        facts->host_unreadable = errno != ENOENT;
        return (struct stamp){0};
    }
    facts->host_mode = found.stx_mode;
    /* A btrfs subvolume is no mount, but nothing can be renamed into it either. */
    facts->host_is_mount = (found.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 ||
                           (S_ISDIR(found.stx_mode) && fstat(directory, &parent) == 0 &&
                            parent.st_dev != makedev(found.stx_dev_major, found.stx_dev_minor));
    return (struct stamp){
        .mode = found.stx_mode,
        .linked = found.stx_nlink > 1 && !S_ISDIR(found.stx_mode),
        .inode = found.stx_ino,
        .size = found.stx_size,
        .modified = time_of(found.stx_mtime),
        .changed = time_of(found.stx_ctime),
    };
}

void host_protection(const struct workspace *workspace, const char *path, struct entry_facts *facts)
{
    AUTO_FREE char *absolute = path_join(workspace->path, path);
    const mode_t type = facts->mode, host_type = facts->host_mode;
    const bool is_directory =
        (type == 0 || S_ISDIR(type)) && (host_type == 0 || S_ISDIR(host_type));
    const enum guard_kind kind = guards_judge(workspace->guards, absolute, is_directory);
    if (kind == GUARD_HIDE)
        facts->protection = PROTECTION_HIDDEN;
    else if ((S_ISLNK(type) || S_ISLNK(host_type)) &&
             guards_lead_through(workspace->guards, absolute))
        facts->protection = PROTECTION_ANCESTOR;
    else
        facts->protection = kind == GUARD_PROTECT ? PROTECTION_READ_ONLY : PROTECTION_NONE;
}

void host_admit(const struct workspace *workspace, const struct proposal *proposal,
                struct admission *admission)
{
    judge_begin(workspace->judge);
    judge_admit(workspace->judge, proposal, admission);
}

bool host_may_remove(const struct workspace *workspace, int directory, const char *path,
                     mode_t mode)
{
    AUTO_FREE char *absolute = path_join(workspace->path, path);
    if (!S_ISDIR(mode)) {
        const struct version host = {mode}, none = {0};
        AUTO_ADMISSION struct admission admission = {0};
        host_admit(workspace, &(struct proposal){absolute, &host, &none, &host}, &admission);
        return admission.verdict == ADMIT_WHOLE;
    }
    /* Git removes a directory along with its last file, and never an empty one by itself. */
    const struct guard_pattern *pattern = guards_protector(workspace->guards, absolute, true);
    struct error ignored;
    AUTO_STRLIST struct strlist names = {0};
    return pattern == NULL || guards_is_movable(workspace->guards, pattern, absolute) ||
           (directory_list(directory, path_base(path), &names, &ignored) == 0 && names.count > 0);
}

int host_enter(int directory, const char *name)
{
    return openat(directory, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool is_recent(const struct workspace *workspace, uint64_t time)
{
    /* Some file systems keep whole seconds only. */
    return workspace->since != NO_CONFLICTS &&
           time + (time % SECOND == 0 ? SECOND - 1 : 0) >= workspace->since;
}

const struct known *host_seen(const struct workspace *workspace, const char *path)
{
    struct known *known = workspace->baseline ? ledger_find(workspace->baseline, path) : NULL;
    if (known != NULL)
        known->marked = true;
    return known;
}

enum version_state host_version_state(const struct workspace *workspace, int directory,
                                      const char *path, const struct stamp *host, bool moved)
{
    if (workspace->since == NO_CONFLICTS)
        return VERSION_SEEN;
    const struct known *known = host_seen(workspace, path);
    if (known == NULL && host_seen(workspace, "") == NULL)
        return moved || is_recent(workspace, host->changed) ? VERSION_UNSEEN : VERSION_SEEN;
    if (known == NULL || !known_holds(known, directory, path_base(path), host) ||
        known->stamp.arrived > workspace->since)
        return VERSION_UNSEEN;
    return known->stamp.arrived > workspace->others_since ? VERSION_DOUBTED : VERSION_SEEN;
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
    if (fd < 0 || content->bytes == NULL)
        return fd >= 0 && data_matches(fd, content, layer);
    AUTO_TEXT struct text bytes = {0};
    return read_all(fd, content->size, &bytes) == 0 && bytes.length == content->size &&
           memcmp(bytes.data, content->bytes, bytes.length) == 0;
}

void host_survey(const struct workspace *workspace, int directory, const char *name,
                 struct text *path, struct change *change)
{
    struct error ignored;
    AUTO_CLOSE int fd = host_enter(directory, name);
    AUTO_STRLIST struct strlist names = {0};
    if (fd < 0 || path->length >= PATH_MAX || directory_list(fd, ".", &names, &ignored) < 0)
        change->refusal = REFUSAL_UNREADABLE;
    const size_t length = path->length;
    vec_each (child, &names) {
        if (change->refusal != REFUSAL_NONE)
            break;
        text_addf(path, "/%s", *child);
        struct entry_facts facts = {
            .name = *child,
            .parent_type = S_IFDIR,
        };
        const struct stamp found = host_look(fd, *child, &facts);
        host_protection(workspace, path->data, &facts);
        facts.admitted = facts.protection == PROTECTION_READ_ONLY &&
                         host_may_remove(workspace, fd, path->data, found.mode);
        change->refusal = judge_entry(&facts);
        change->conflict |=
            host_version_state(workspace, fd, path->data, &found, false) != VERSION_SEEN;
        vec_push(&change->removals, (struct removal){str_copy(path->data), found});
        if (S_ISDIR(found.mode) && change->refusal == REFUSAL_NONE)
            host_survey(workspace, fd, *child, path, change);
        text_truncate(path, length);
    }
}
