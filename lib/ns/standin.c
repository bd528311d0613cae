#include "ns/standin.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "ns/host_file.h"
#include "ns/withheld.h"
#include "settings/git.h"

enum {
    LOCK_TRIES = 100,
    LOCK_PAUSE_US = 10000,
};

static int store_of(const struct standins *standins)
{
    return standins->covers.view->store;
}

static void set(struct version *version, struct version value)
{
    version_free(version);
    *version = value;
}

static struct version show(const struct standins *standins, const char *path,
                           const struct version *host)
{
    struct version shown = {host->mode};
    if (S_ISREG(host->mode) &&
        admit_show(standins->judge.guards, path, text_string(&host->content), &shown.content))
        return shown;
    return version_copy(host);
}

static void start_file(struct cover *cover, const char *name, const struct version *seen,
                       const struct version *host)
{
    vec_push(&cover->files, (struct private_file){str_copy(name), version_copy(seen),
                                                  version_copy(host), version_copy(seen)});
}

/* Gives the name in the store of a copy of what the command is to see. */
static char *copy_to_store(struct standins *standins, const char *path, struct version *seen,
                           struct version *host)
{
    *host = version_read(AT_FDCWD, path);
    *seen = show(standins, path, host);
    errno = host->mode == 0 ? ENOENT : EROFS;
    return S_ISREG(host->mode) ? covers_store(&standins->covers, seen) : NULL;
}

int standin_open(struct standins *standins, struct cover *cover)
{
    if (cover->source != NULL)
        return 0;
    AUTO_VERSION struct version seen = {0};
    AUTO_VERSION struct version host = {0};
    cover->source = copy_to_store(standins, cover->path, &seen, &host);
    if (cover->source == NULL)
        return -1;
    start_file(cover, "", &seen, &host);
    return cover_lay(&standins->covers, cover);
}

struct cover *standin_add(struct standins *standins, const char *path)
{
    AUTO_VERSION struct version seen = {0};
    AUTO_VERSION struct version host = {0};
    char *source = copy_to_store(standins, path, &seen, &host);
    struct cover *cover =
        source ? covers_add(&standins->covers, path, COVER_PROTECTED, S_IFREG, source) : NULL;
    if (cover != NULL)
        start_file(cover, "", &seen, &host);
    return cover;
}

struct cover *standin_create(struct standins *standins, const char *path, enum cover_kind kind,
                             mode_t mode)
{
    AUTO_CLOSE int fd =
        open_resolving(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, RESOLVE_NO_SYMLINKS);
    if (fd < 0)
        return NULL;
    /* Git removes a file before it writes it, and the host is to keep the old one meanwhile. */
    const struct version *former = judge_former(&standins->judge, path);
    AUTO_VERSION struct version host = {0};
    if (former != NULL && S_ISREG(former->mode) && version_overwrite(AT_FDCWD, path, former) == 0)
        host = version_copy(former);
    char *source = covers_store(&standins->covers, &(struct version){S_IFREG | mode});
    struct cover *cover =
        source ? covers_add(&standins->covers, path, kind, S_IFREG, source) : NULL;
    if (cover == NULL) {
        const int code = errno;
        if (host.mode == 0)
            host_remove(AT_FDCWD, path, false);
        errno = code;
        return NULL;
    }
    cover->placeholder = host.mode == 0;
    start_file(cover, "", &host, &host);
    return cover;
}

/* One file of a stand-in while it is being compared. */
struct pair {
    struct standins *standins;
    struct cover *cover;
    struct private_file *file;
    /* The host's path, and the command's file in the store. */
    char *path;
    char *stored;
    struct version made;
    struct version host;
};

static void pair_free(struct pair *pair)
{
    free(pair->path);
    free(pair->stored);
    version_free(&pair->made);
    version_free(&pair->host);
}

static struct version read_host(struct cover *cover, const char *path)
{
    struct version host = version_read(AT_FDCWD, path);
    if (S_ISDIR(host.mode))
        host.mode = 0;
    if (S_ISREG(cover->type)) {
        cover->placeholder = cover->placeholder && host.content.length == 0;
        host.mode = cover->placeholder ? 0 : host.mode;
    }
    return host;
}

static struct pair pair_up(struct standins *standins, struct cover *cover,
                           struct private_file *file)
{
    struct pair pair = {standins, cover, file, path_join(cover->path, file->name),
                        *file->name ? str_format("%s/upper/%s", cover->source, file->name)
                                    : str_copy(cover->source)};
    pair.made = version_read(store_of(standins), pair.stored);
    /* A character device is the overlay's word for a removed file. */
    if (S_ISCHR(pair.made.mode) || S_ISDIR(pair.made.mode))
        pair.made.mode = 0;
    pair.host = read_host(cover, pair.path);
    return pair;
}

static bool is_being_written(const struct pair *pair)
{
    AUTO_CLOSE int fd = S_ISREG(pair->made.mode)
                            ? open_resolving(store_of(pair->standins), pair->stored,
                                             O_RDONLY | O_NONBLOCK, RESOLVE_NO_SYMLINKS)
                            : -1;
    return fd >= 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
}

static int write_host(struct pair *pair, const struct version *version)
{
    if (version_equal(version, &pair->host))
        return 0;
    const bool is_mounted_on = *pair->file->name == '\0';
    if ((is_mounted_on ? version_overwrite : version_replace)(AT_FDCWD, pair->path, version) < 0) {
        text_add(&pair->standins->lines, "cannot write ");
        text_add_printable(&pair->standins->lines, pair->path);
        text_addf(&pair->standins->lines, ": %s\n", strerror(errno));
        return -1;
    }
    pair->cover->placeholder = false;
    const enum guard_role role = guards_role(pair->standins->judge.guards, pair->path);
    pair->standins->guards_changed |= role != ROLE_STEPS && role != ROLE_SETTINGS;
    set(&pair->host, version_copy(version));
    return 0;
}

/* What is left between `seen` and the command's settings afterwards is what was dropped. */
static struct version without_dropped(struct pair *pair)
{
    const struct version *seen = &pair->file->seen;
    struct admission admission;
    judge_admit(&pair->standins->judge, &(struct proposal){pair->path, seen, &pair->made, seen},
                &admission);
    strlist_free(&admission.dropped);
    return (struct version){pair->made.mode, admission.merged};
}

static void propose(struct pair *pair)
{
    struct private_file *file = pair->file;
    AUTO_ADMISSION struct admission admission = {0};
    judge_admit(&pair->standins->judge,
                &(struct proposal){pair->path, &file->seen, &pair->made, &pair->host}, &admission);
    const struct version merged = {pair->host.mode ? pair->host.mode : pair->made.mode,
                                   admission.merged};
    const bool written =
        admission.verdict != ADMIT_NONE &&
        write_host(pair, admission.verdict == ADMIT_WHOLE ? &pair->made : &merged) == 0;
    file->withheld = !written || admission.dropped.count > 0;
    if (written)
        set(&file->seen, file->withheld ? without_dropped(pair) : version_copy(&pair->made));
}

/* Git's own lock, so that a git on the host does not write the same file meanwhile. */
static bool propose_locked(struct pair *pair, bool last)
{
    AUTO_FREE char *lock = str_format("%s.lock", pair->path);
    const struct cover *held = covers_at(&pair->standins->covers, lock);
    AUTO_CLOSE int fd = -1;
    for (int tries = last ? LOCK_TRIES : 1; held == NULL; usleep(LOCK_PAUSE_US)) {
        fd = open_resolving(AT_FDCWD, lock, O_WRONLY | O_CREAT | O_EXCL, RESOLVE_NO_SYMLINKS);
        if (fd >= 0 || errno != EEXIST)
            break;
        if (--tries == 0)
            return false;
    }
    set(&pair->host, read_host(pair->cover, pair->path));
    const bool host_changed = !version_equal(&pair->host, &pair->file->host);
    propose(pair);
    if (!host_changed)
        set(&pair->file->host, version_copy(&pair->host));
    if (fd >= 0)
        host_remove(AT_FDCWD, lock, false);
    return true;
}

static void take_hosts_change(struct pair *pair, enum guard_role role)
{
    struct private_file *file = pair->file;
    /* Once the user has been told where the command's version is, the host's may take its place. */
    if (role != ROLE_SETTINGS && file->told)
        file->withheld = false;
    if (file->withheld && role != ROLE_SETTINGS)
        return;
    AUTO_VERSION struct version shown = show(pair->standins, pair->path, &pair->host);
    AUTO_VERSION struct version own = {shown.mode};
    AUTO_STRLIST struct strlist none = {0};
    if (file->withheld)
        git_settings_merge(&(struct git_merge){text_string(&file->seen.content),
                                               text_string(&pair->made.content),
                                               text_string(&shown.content), .trusting = true},
                           &own.content, &none);
    const struct version *version = file->withheld ? &own : &shown;
    /* An overlay is written through the view, which keeps its upper directory in order. */
    const int result = *file->name ? version_replace(pair->cover->fd, file->name, version)
                       : S_ISREG(version->mode)
                           ? version_overwrite(store_of(pair->standins), pair->stored, version)
                           : -1;
    if (result < 0)
        return;
    set(&file->seen, version_copy(&shown));
    set(&file->made, version_copy(version));
    set(&file->host, version_copy(&pair->host));
    pair->standins->guards_changed |= role != ROLE_STEPS;
}

/* False if it has to be tried again. */
static bool sync_file(struct standins *standins, struct cover *cover, struct private_file *file,
                      bool last)
{
    __attribute__((cleanup(pair_free))) struct pair pair = pair_up(standins, cover, file);
    if (!last && is_being_written(&pair))
        return false;
    const enum guard_role role = guards_role(standins->judge.guards, pair.path);
    const bool is_new = !version_equal(&pair.made, &file->made);
    /* A pointer may be written before what it points to. */
    if (is_new || (file->withheld && (last || role == ROLE_POINTER))) {
        file->withheld = true;
        if (role == ROLE_SETTINGS) {
            if (!propose_locked(&pair, last))
                return false;
        } else {
            propose(&pair);
            if (!file->withheld || role == ROLE_STEPS)
                set(&file->host, version_copy(&pair.host));
        }
        file->told &= !is_new;
        set(&file->made, version_copy(&pair.made));
    }
    if (!version_equal(&pair.host, &file->host))
        take_hosts_change(&pair, role);
    return !file->withheld || role != ROLE_POINTER || last;
}

static void note_file(struct cover *cover, const char *name)
{
    vec_each (file, &cover->files) {
        if (str_equal(file->name, name))
            return;
    }
    AUTO_FREE char *path = path_join(cover->path, name);
    AUTO_VERSION struct version host = read_host(cover, path);
    start_file(cover, name, &host, &host);
}

/*
 * Notes each file that the overlay has a version of, and adds the directories that it has removed.
 */
static void note_changes(const struct standins *standins, struct cover *cover,
                         struct strlist *removed)
{
    AUTO_FREE char *upper = path_join(cover->source, "upper");
    AUTO_STRLIST struct strlist entries = {0};
    host_list(store_of(standins), upper, SIZE_MAX, &entries);
    vec_each (entry, &entries) {
        const char *name = path_below(*entry, upper);
        AUTO_FREE char *link = str_format("self/fd/%d/%s", store_of(standins), *entry);
        struct stat status;
        if (lstat(link, &status) < 0 ||
            (S_ISDIR(status.st_mode) && lgetxattr(link, "user.overlay.opaque", NULL, 0) < 0))
            continue;
        AUTO_FREE char *path = path_join(cover->path, name);
        AUTO_STRLIST struct strlist below = {0};
        host_list(AT_FDCWD, path, SIZE_MAX, &below);
        note_file(cover, name);
        if (!S_ISDIR(status.st_mode))
            strlist_add(removed, path);
        vec_each (hidden, &below) {
            note_file(cover, path_below(*hidden, cover->path));
            strlist_add(removed, *hidden);
        }
    }
}

void standin_sync(struct standins *standins, struct cover *cover, bool last)
{
    cover->unsettled = false;
    if (cover->source == NULL || cover->kind != COVER_PROTECTED)
        return;
    AUTO_STRLIST struct strlist removed = {0};
    if (S_ISDIR(cover->type))
        note_changes(standins, cover, &removed);
    vec_each (file, &cover->files)
        cover->unsettled |= !sync_file(standins, cover, file, last);
    if (!S_ISDIR(cover->type))
        return;
    for (size_t i = removed.count; i-- > 0;) {
        struct stat status;
        if (fstatat(cover->fd, path_below(removed.items[i], cover->path), &status,
                    AT_SYMLINK_NOFOLLOW) < 0)
            host_remove(AT_FDCWD, removed.items[i], true);
    }
    cover_refresh(cover);
}

void standin_conclude(struct standins *standins, struct cover *cover)
{
    withheld_list list = {0};
    bool any_withheld = cover->kind == COVER_LOCK;
    vec_each (file, &cover->files) {
        any_withheld |= file->withheld;
        if (!file->withheld || file->told)
            continue;
        file->told = true;
        __attribute__((cleanup(pair_free))) struct pair pair = pair_up(standins, cover, file);
        withheld_add(&list, &(struct proposal){pair.path, &file->seen, &pair.made, &pair.host},
                     store_of(standins), pair.stored);
    }
    withheld_conclude(&list, &standins->judge, cover->path, &standins->lines);

    AUTO_STRLIST struct strlist inside = {0};
    if (!cover->placeholder || (S_ISDIR(cover->type) && !any_withheld))
        return;
    host_list(AT_FDCWD, cover->path, 1, &inside);
    AUTO_FREE char *path = str_copy(cover->path);
    const bool is_directory = S_ISDIR(cover->type);
    if (inside.count > 0)
        return;
    covers_remove(&standins->covers, cover, true);
    host_remove(AT_FDCWD, path, is_directory);
}
