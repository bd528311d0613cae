#include "wasi/jail.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "ns/bind.h"
#include "ns/namespaces.h"

/* On the stage: what lies over a hidden path. */
#define BLANK_FILE "file"
#define BLANK_DIRECTORY "directory"

static int leave_host(struct error *error)
{
    const struct identity identity = {geteuid(), getegid()};
    if (unshare(CLONE_NEWNS) < 0) {
        if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0)
            return fail_errno(error, "cannot make a user namespace");
        if (namespaces_map(identity, error) < 0)
            return -1;
    }
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno(error, "cannot change mounts");
    return 0;
}

/* It goes on top of "/", where it hides nothing: a path starts below whatever is mounted there. */
static int make_stage(struct error *error)
{
    AUTO_CLOSE int context = fsopen("tmpfs", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return fail_errno(error, "cannot make a tmpfs");
    AUTO_CLOSE int stage = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOEXEC);
    if (stage < 0 || move_mount(stage, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
        fchdir(stage) < 0)
        return fail_errno(error, "cannot mount a tmpfs");
    return 0;
}

static int make_place(const struct area *area, const char *target, struct error *error)
{
    AUTO_FREE char *directory = path_join("/", target);
    if (!S_ISDIR(area->type))
        path_up(directory);
    if (directory_make(AT_FDCWD, directory + 1, 0700, error) < 0)
        return -1;
    if (!S_ISDIR(area->type) && mknod(target, S_IFREG, 0) < 0)
        return fail_errno(error, "cannot make a place for %s", area->place);
    return 0;
}

static int mount_areas(const struct layout *layout, struct error *error)
{
    const char *outermost = NULL;
    vec_each (area, &layout->areas) {
        AUTO_FREE char *target = staged(area->place);
        /* Below another area the place is the host's own, and exists. */
        if (outermost == NULL || !path_below(area->place, outermost)) {
            outermost = area->place;
            if (make_place(area, target, error) < 0)
                return -1;
        }
        const char *blank = S_ISDIR(area->type) ? BLANK_DIRECTORY : BLANK_FILE;
        if (mount_bind(area->source ? area->source : blank, target,
                       area->writable ? 0 : MOUNT_ATTR_RDONLY, error) < 0)
            return -1;
    }
    return 0;
}

static int build(struct jail *jail, struct error *error)
{
    if (mkdir(STAGE_ROOT, 0700) < 0 || mkdir(BLANK_DIRECTORY, 0) < 0 ||
        mknod(BLANK_FILE, S_IFREG, 0) < 0)
        return fail_errno(error, "cannot fill a tmpfs");
    if (mount_areas(jail->layout, error) < 0 ||
        mount_restrict(".", MOUNT_ATTR_RDONLY, false, error) < 0)
        return -1;
    if (jail->layout->guarded != NULL &&
        (jail->changes = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC)) < 0)
        return fail_errno(error, "cannot watch /proc/self/mountinfo");
    if (chroot(STAGE_ROOT) < 0 || chdir("/") < 0)
        return fail_errno(error, "cannot change the root directory");
    jail->entered = true;
    return jail_check(jail, error);
}

static int excuse(const char *feature, const char *what, const char *path,
                  const struct error *cause, struct best_effort *effort, struct error *error)
{
    if (path == NULL)
        return 0;
    error_set(error, "%s %s without a mount namespace: %s", what, path, cause->text);
    return best_effort_excuse(effort, feature, error);
}

int jail_enter(struct jail *jail, struct layout *layout, struct best_effort *effort,
               struct error *error)
{
    *jail = (struct jail){.layout = layout, .entered = false, .changes = -1};
    if (layout->single_file == NULL && layout->guarded == NULL && !layout->dotted)
        return 0;
    struct error cause;
    if (leave_host(&cause) == 0 && make_stage(&cause) == 0) {
        mode_t mask = umask(0);
        int result = build(jail, error);
        umask(mask);
        if (layout->here != NULL)
            preopens_add(&layout->preopens, layout->here, layout->here, layout->writable_below);
        return result;
    }
    if (excuse("guard", "cannot hide or protect", layout->guarded, &cause, effort, error) < 0)
        return -1;
    return excuse("siblings", "cannot hide the sizes and times of the files beside",
                  layout->single_file, &cause, effort, error);
}

int jail_check(const struct jail *jail, struct error *error)
{
    vec_each (area, &jail->layout->areas) {
        struct statx status;
        if (jail->changes < 0 || area->guard == GUARD_NONE ||
            (statx(AT_FDCWD, area->place, AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
             (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)))
            continue;
        return fail(error, "stopped the guest: %s was replaced from outside, which lifts its guard",
                    area->place);
    }
    return 0;
}
