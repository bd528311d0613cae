#include "ns/answer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "ns/caller.h"
#include "ns/host_file.h"

enum {
    OPEN_FLAGS = O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC,
};

static int result_of(int returned)
{
    return returned < 0 ? errno : 0;
}

static mode_t new_mode(const struct write_call *call)
{
    return call->mode & ~caller_umask(call->thread);
}

static int give(const struct warden *warden, const struct write_call *call, int directory,
                const char *name, int flags)
{
    /* A FIFO must not keep the warden waiting. */
    AUTO_CLOSE int fd = openat(directory, name, flags | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC,
                               flags & O_CREAT ? new_mode(call) : 0);
    if (fd < 0 || fcntl(fd, F_SETFL, flags) < 0)
        return errno;
    intercept_give(warden->listener, call, fd);
    return ANSWERED;
}

/* The user's own rule refuses every writer but git, which has to be able to check files out. */
static bool gets_standin(const struct warden *warden, const struct cover *cover,
                         const struct write_call *call)
{
    const struct guard_pattern *pattern =
        guards_protector(&warden->view->guards, call->path, S_ISDIR(cover->type));
    if (pattern == NULL || cover->placeholder)
        return true;
    const bool is_users = pattern->rule != NULL && !rule_is_built_in(pattern->rule);
    return pattern->role != ROLE_OWN && (!is_users || caller_is_git(call->thread));
}

static int in_overlay(const struct warden *warden, const struct cover *cover,
                      const struct write_call *call)
{
    const char *below = path_below(call->path, cover->path);
    const char *name = *below ? path_base(below) : ".";
    AUTO_CLOSE int parent = host_parent(cover->fd, below, false);
    if (parent < 0)
        return errno;
    if (call->kind == CALL_RENAME || call->kind == CALL_LINK) {
        const char *from = call->source ? path_below(call->source, cover->path) : NULL;
        AUTO_CLOSE int from_parent = from && *from ? host_parent(cover->fd, from, false) : -1;
        if (from_parent < 0)
            return from && *from ? errno : EXDEV;
        return result_of(
            call->kind == CALL_LINK
                ? linkat(from_parent, path_base(from), parent, name, 0)
                : renameat2(from_parent, path_base(from), parent, name, (unsigned)call->flags));
    }
    switch (call->kind) {
    case CALL_OPEN:
        return give(warden, call, parent, name, call->flags & OPEN_FLAGS);
    case CALL_MKDIR:
        return result_of(mkdirat(parent, name, new_mode(call)));
    case CALL_SYMLINK:
        return call->source ? result_of(symlinkat(call->source, parent, name)) : EFAULT;
    case CALL_CHMOD:
        return result_of(fchmodat(parent, name, call->mode, AT_SYMLINK_NOFOLLOW));
    case CALL_UNLINK:
    case CALL_RMDIR:
        return result_of(unlinkat(parent, name, call->kind == CALL_RMDIR ? AT_REMOVEDIR : 0));
    default:
        return EPERM;
    }
}

static int remove_covered(struct warden *warden, struct cover *cover)
{
    AUTO_FREE char *path = str_copy(cover->path);
    const bool is_directory = S_ISDIR(cover->type);
    covers_remove(&warden->standins.covers, cover, true);
    const int result = result_of(host_remove(AT_FDCWD, path, is_directory));
    /* It may be pinned, and then it needs its cover again. */
    if (result != 0) {
        strlist_add(&warden->blame.innocent, path);
        warden_want_search(warden, 0);
    }
    return result;
}

static int remove_directory(struct warden *warden, struct cover *cover)
{
    AUTO_STRLIST struct strlist inside = {0};
    host_list(cover->fd, ".", 1, &inside);
    if (inside.count > 0)
        return ENOTEMPTY;
    standin_sync(&warden->standins, cover, true);
    host_list(AT_FDCWD, cover->path, 1, &inside);
    return inside.count > 0 ? EBUSY : remove_covered(warden, cover);
}

static int make_hole(struct warden *warden, struct cover *cover, const struct write_call *call)
{
    AUTO_CLOSE int parent = host_parent(AT_FDCWD, call->path, false);
    if (parent < 0 || mkdirat(parent, path_base(call->path), new_mode(call)) < 0)
        return errno;
    return covers_open_hole(&warden->standins.covers, cover, call->path) ? 0 : errno;
}

static int on_directory(struct warden *warden, struct cover *cover, const struct write_call *call)
{
    const bool is_itself = str_equal(call->path, cover->path);
    if (call->kind == CALL_MKDIR && host_type(call->path) == 0 &&
        !guards_protector(&warden->view->guards, call->path, true))
        return make_hole(warden, cover, call);
    if (!gets_standin(warden, cover, call) && (cover->source == NULL || call->kind == CALL_CHDIR))
        return LET_THROUGH;
    if (is_itself && call->kind == CALL_RMDIR)
        return remove_directory(warden, cover);
    if (is_itself && call->kind != CALL_CHMOD && call->kind != CALL_CHDIR)
        return LET_THROUGH;
    if (cover_overlay(&warden->standins.covers, cover) < 0 || call->kind == CALL_CHDIR)
        return LET_THROUGH;
    cover->unsettled = true;
    return gets_standin(warden, cover, call) ? in_overlay(warden, cover, call) : EROFS;
}

static int remove_file(struct warden *warden, struct cover *cover)
{
    if (cover->kind == COVER_PROTECTED && !cover->placeholder) {
        AUTO_VERSION struct version host = version_read(AT_FDCWD, cover->path);
        AUTO_ADMISSION struct admission admission = {0};
        judge_admit(&warden->standins.judge,
                    &(struct proposal){cover->path, &host, &(struct version){0}, &host},
                    &admission);
        if (admission.verdict != ADMIT_WHOLE)
            return EBUSY;
    }
    return remove_covered(warden, cover);
}

/*
 * An editor or `sed -i` saves a file by renaming another over it. Gives that other's content if the
 * command could read and remove it.
 */
static struct version read_saved(const struct warden *warden, const struct write_call *call)
{
    const char *source = call->source;
    const bool is_plain = call->kind == CALL_RENAME && !(call->flags & RENAME_EXCHANGE) &&
                          source != NULL && warden_is_direct(warden->view, source) &&
                          covers_at(&warden->standins.covers, source) == NULL &&
                          guards_judge(&warden->view->guards, source, false) < GUARD_PROTECT;
    return is_plain ? version_read(warden->view->root, source + 1) : (struct version){0};
}

static int save(struct warden *warden, struct cover *cover, const struct write_call *call,
                const struct version *saved)
{
    if (standin_open(&warden->standins, cover) < 0 ||
        version_overwrite(warden->view->store, cover->source, saved) < 0)
        return errno;
    cover->unsettled = true;
    return result_of(host_remove(warden->view->root, call->source + 1, false));
}

static int rename_onto(struct warden *warden, struct cover *cover, const struct write_call *call)
{
    AUTO_VERSION struct version saved = read_saved(warden, call);
    if (call->flags & RENAME_NOREPLACE)
        return EEXIST;
    if (!S_ISREG(saved.mode) || !S_ISREG(cover->type) || cover->kind != COVER_PROTECTED ||
        !gets_standin(warden, cover, call))
        return EBUSY;
    return save(warden, cover, call, &saved);
}

static int on_file(struct warden *warden, struct cover *cover, const struct write_call *call)
{
    const bool is_exclusive = (call->flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
    if (!str_equal(call->path, cover->path) || call->kind == CALL_RMDIR || call->kind == CALL_CHDIR)
        return ENOTDIR;
    if (call->kind == CALL_RENAME)
        return rename_onto(warden, cover, call);
    if (call->kind == CALL_OPEN ? is_exclusive : call->kind < CALL_RENAME)
        return EEXIST;
    /* Writing to a FIFO or a device changes no file. */
    if (call->kind == CALL_OPEN && !S_ISREG(cover->type) && !S_ISLNK(cover->type))
        return LET_THROUGH;
    if (cover->kind == COVER_HIDDEN || !gets_standin(warden, cover, call))
        return call->kind == CALL_UNLINK ? EBUSY : EROFS;
    if (call->kind == CALL_UNLINK)
        return remove_file(warden, cover);
    if (S_ISLNK(cover->type))
        return ELOOP;
    if (standin_open(&warden->standins, cover) < 0)
        return errno;
    cover->unsettled = true;
    const int store = warden->view->store;
    if (call->kind == CALL_CHMOD)
        return result_of(fchmodat(store, cover->source, call->mode, 0));
    return give(warden, call, store, cover->source, call->flags & OPEN_FLAGS & ~(O_CREAT | O_EXCL));
}

static int create_file(struct warden *warden, const struct write_call *call, enum cover_kind kind)
{
    struct cover *cover = standin_create(&warden->standins, call->path, kind, new_mode(call));
    if (cover == NULL)
        return errno;
    cover->unsettled = true;
    return give(warden, call, warden->view->store, cover->source,
                call->flags & OPEN_FLAGS & ~(O_CREAT | O_EXCL));
}

static int create_directory(struct warden *warden, const struct write_call *call)
{
    AUTO_CLOSE int parent = host_parent(AT_FDCWD, call->path, false);
    if (parent < 0 || mkdirat(parent, path_base(call->path), new_mode(call) | S_IRWXU) < 0)
        return errno;
    struct covers *covers = &warden->standins.covers;
    struct cover *cover = covers_add(covers, call->path, COVER_PROTECTED, S_IFDIR, NULL);
    if (cover == NULL) {
        const int code = errno;
        host_remove(AT_FDCWD, call->path, true);
        return code;
    }
    cover->placeholder = true;
    cover_overlay(covers, cover);
    return 0;
}

/* A link cannot be mounted over in private, so it is judged at once. */
static int create_link(struct warden *warden, const struct write_call *call)
{
    const struct version nothing = {0};
    AUTO_VERSION struct version link = {S_IFLNK | ACCESSPERMS};
    text_add(&link.content, call->source ? call->source : "");
    const struct proposal proposal = {call->path, &nothing, &link, &nothing};
    AUTO_ADMISSION struct admission admission = {0};
    judge_admit(&warden->standins.judge, &proposal, &admission);
    if (admission.verdict != ADMIT_WHOLE)
        return EPERM;
    if (version_replace(AT_FDCWD, call->path, &link) < 0)
        return errno;
    warden_want_search(warden, 0);
    return covers_add(&warden->standins.covers, call->path, COVER_PROTECTED, S_IFLNK, NULL) ? 0
                                                                                            : errno;
}

static int rename_to_new(struct warden *warden, const struct write_call *call)
{
    AUTO_VERSION struct version saved = read_saved(warden, call);
    /* mv(1) and its kin then copy. */
    if (!S_ISREG(saved.mode))
        return EXDEV;
    struct cover *cover =
        standin_create(&warden->standins, call->path, COVER_PROTECTED, saved.mode & ACCESSPERMS);
    return cover ? save(warden, cover, call, &saved) : errno;
}

int answer_missing(struct warden *warden, const struct write_call *call)
{
    const char *path = call->path;
    AUTO_FREE char *directory = path_parent(path);
    AUTO_FREE char *above = path_parent(directory);
    /* Even an empty one would stop the host's git, and only a worktree has a use for it. */
    if (str_equal(path_base(path), "commondir") && !str_equal(path_base(above), "worktrees") &&
        guards_role(&warden->view->guards, path) == ROLE_POINTER && call_makes_name(call))
        return EPERM;
    switch (call->kind) {
    case CALL_OPEN:
        return call->flags & O_CREAT ? create_file(warden, call, COVER_PROTECTED) : ENOENT;
    case CALL_MKDIR:
        return create_directory(warden, call);
    case CALL_SYMLINK:
        return create_link(warden, call);
    case CALL_MKNOD:
        return EPERM;
    case CALL_LINK:
    case CALL_RENAME:
        return rename_to_new(warden, call);
    default:
        return ENOENT;
    }
}

/* One that is there is the host's, whose git is about to rename it into place. */
int answer_lock(struct warden *warden, const struct write_call *call)
{
    if (call->kind == CALL_OPEN && (call->flags & O_CREAT))
        return create_file(warden, call, COVER_LOCK);
    return host_type(call->path) == 0 && !call_makes_name(call) ? ENOENT : EPERM;
}

int answer_commit(struct warden *warden, struct cover *lock, const struct write_call *call)
{
    struct standins *standins = &warden->standins;
    const int store = warden->view->store;
    const char *suffix = str_after(lock->path, call->path);
    AUTO_VERSION struct version text = version_read(store, lock->source);
    if (suffix == NULL || !str_equal(suffix, ".lock") || !S_ISREG(text.mode))
        return EXDEV;
    struct cover *cover = covers_at(&standins->covers, call->path);
    if (cover == NULL && str_equal(path_base(call->path), "commondir"))
        return EPERM;
    if (cover == NULL)
        cover = standin_create(standins, call->path, COVER_PROTECTED, text.mode & ACCESSPERMS);
    else if (cover->kind != COVER_PROTECTED || !gets_standin(warden, cover, call))
        return EBUSY;
    if (cover == NULL || standin_open(standins, cover) < 0 ||
        version_overwrite(store, cover->source, &text) < 0)
        return errno;
    standin_sync(standins, cover, false);
    return remove_covered(warden, lock);
}

int answer_covered(struct warden *warden, struct cover *cover, const struct write_call *call)
{
    if (!S_ISDIR(cover->type))
        return on_file(warden, cover, call);
    return cover->kind == COVER_HIDDEN ? LET_THROUGH : on_directory(warden, cover, call);
}
