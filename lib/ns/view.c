#include "ns/view.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "ns/covers.h"
#include "ns/mounts.h"
#include "ns/namespaces.h"

static const struct step device_links[] = {
    {"/dev/fd", "/proc/self/fd"},       {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"}, {"/dev/stderr", "/proc/self/fd/2"},
    {"/dev/ptmx", "pts/ptmx"},
};

static int make_stage(const view_plan *plan, struct error *error)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno(error, "cannot make mounts private");
    /* Copied before the stage lies on it. */
    const struct entry *root = view_plan_find(plan, "/");
    AUTO_CLOSE int whole = root ? mount_copy("/", 0, error) : -1;
    if (root != NULL && whole < 0)
        return -1;

    if (mount("tmpfs", STAGE, "tmpfs", MS_NOSUID | MS_NODEV, NULL) < 0 || chdir(STAGE) < 0 ||
        mkdir(STAGE_ROOT, 0755) < 0 ||
        (root == NULL && mount(STAGE_ROOT, STAGE_ROOT, NULL, MS_BIND, NULL) < 0))
        return fail_errno(error, "cannot mount a tmpfs");
    return root ? mount_attach(whole, STAGE_ROOT, error) : 0;
}

static int create(const char *path, const char *target, bool is_directory)
{
    if (target != NULL)
        return symlink(target, path);
    return is_directory ? mkdir(path, 0755) : mknod(path, S_IFREG, 0);
}

/* Makes a link, directory or empty file in the view, with the directories above it. */
static int make_node(const char *path, const char *target, bool is_directory, struct error *error)
{
    AUTO_FREE char *node = staged(path);
    if (create(node, target, is_directory) == 0 || errno == EEXIST)
        return 0;
    AUTO_FREE char *parent = errno == ENOENT ? str_copy(node) : NULL;
    if (parent != NULL && path_up(parent) && directory_make(AT_FDCWD, parent, 0755, error) == 0 &&
        create(node, target, is_directory) == 0)
        return 0;
    return fail_errno(error, "cannot make a place for %s", path);
}

static const struct entry *parent_of(const view_plan *plan, const struct entry *entry)
{
    return entry->parent < 0 ? NULL : &plan->items[entry->parent];
}

/* Makes every node that belongs directly in `holder`; NULL is the bare root. */
static int furnish(const struct view *view, const struct entry *holder, struct error *error)
{
    const view_plan *plan = &view->plan;
    vec_each (entry, plan) {
        if (parent_of(plan, entry) == holder &&
            make_node(entry->path, NULL, entry->is_directory, error) < 0)
            return -1;
    }
    for (size_t i = 0; i < view->grants.steps.count + COUNT_OF(device_links); i++) {
        const struct step *step = i < COUNT_OF(device_links)
                                      ? &device_links[i]
                                      : &view->grants.steps.items[i - COUNT_OF(device_links)];
        if (view_plan_find(plan, step->path) == holder &&
            make_node(step->path, step->target, true, error) < 0)
            return -1;
    }
    return view_plan_find(plan, view->directory) == holder
               ? make_node(view->directory, NULL, true, error)
               : 0;
}

/* The caller's terminal is not among the private ones, so it needs another name for ttyname(3). */
static int bind_console(const struct view *view, struct error *error)
{
    if (view->terminal == NULL || view_plan_find(&view->plan, "/dev/console") != NULL)
        return 0;
    if (make_node("/dev/console", NULL, false, error) < 0)
        return -1;
    return mount_bind(view->terminal, STAGE_ROOT "/dev/console", 0, error);
}

static int mount_overlay(const struct view *view, const char *target, struct error *error)
{
    /* Through links, because commas and colons in a path would be taken for syntax. */
    struct stat status;
    if (symlink(view->copied, "lower") < 0 || symlink(view->layers, "layers") < 0 ||
        stat("lower", &status) < 0 || mkdir("layers/work", 0700) < 0 ||
        mkdir("layers/upper", 0700) < 0 || chmod("layers/upper", status.st_mode & 07777) < 0)
        return fail_errno(error, "cannot prepare a copy of %s", view->copied);
    /* Without volatile, unmounting would sync the whole disk. */
    const char *options =
        "lowerdir=lower,upperdir=layers/upper,workdir=layers/work,userxattr,volatile";
    if (mount("overlay", target, "overlay", MS_NOSUID | MS_NODEV, options) == 0)
        return 0;
    error_set_errno(error, "cannot put an overlay on %s", view->copied);
    return fail_advise(error, "it must hold no mount, and %s must be on a local disk",
                       view->layers);
}

static int mount_temporary(const struct view *view, const struct entry *entry, const char *target,
                           struct error *error)
{
    const char *source = path_base(entry->path);
    if (mkdir(source, 01777) < 0 || mount(source, target, NULL, MS_BIND, NULL) < 0)
        return fail_errno(error, "cannot make a private %s", entry->path);
    if (furnish(view, entry, error) < 0)
        return -1;

    /* The directories that lead to grants must not be renamed, or guards would lose their paths. */
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(AT_FDCWD, source, &names, error) < 0)
        return -1;
    vec_each (name, &names) {
        AUTO_FREE char *path = path_join(entry->path, *name);
        AUTO_FREE char *place = staged(path);
        if (view_plan_find(&view->plan, path) == entry &&
            mount_bind(place, place, MOUNT_ATTR_RDONLY, error) < 0)
            return -1;
    }
    return 0;
}

static int mount_entry(const struct view *view, const struct entry *entry, struct error *error)
{
    AUTO_FREE char *target = staged(entry->path);

    switch (entry->kind) {
    case ENTRY_COPY:
        return view->clone
                   ? mount_bind(view->clone, target, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, error)
                   : mount_overlay(view, target, error);
    case ENTRY_TEMPORARY:
        return mount_temporary(view, entry, target, error);
    case ENTRY_TERMINALS:
        if (mount("devpts", target, "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=0666,mode=0600") < 0)
            return fail_errno(error, "cannot make a private /dev/pts");
        return 0;
    case ENTRY_PROC:
        return namespaces_mount_proc(target, entry->writable, error);
    default:
        return mount_bind(entry->path, target,
                          MOUNT_ATTR_NOSUID | (entry->writable ? 0 : MOUNT_ATTR_RDONLY) |
                              (entry->executable ? 0 : MOUNT_ATTR_NOEXEC),
                          error);
    }
}

/* Most entries are of this kind. They take one call each, and one more makes them all read-only. */
static bool is_plain(const struct entry *entry)
{
    return entry->kind == ENTRY_BIND && entry->parent < 0 && !entry->writable && entry->executable;
}

static int mount_plain_entries(const struct view *view, struct error *error)
{
    const view_plan *plan = &view->plan;
    const struct entry *root = view_plan_find(plan, "/");
    if (root != NULL)
        return root->writable ? 0 : mount_restrict(STAGE_ROOT, MOUNT_ATTR_RDONLY, true, error);
    if (furnish(view, NULL, error) < 0 || bind_console(view, error) < 0)
        return -1;
    vec_each (entry, plan) {
        AUTO_FREE char *target = is_plain(entry) ? staged(entry->path) : NULL;
        if (target != NULL && mount(entry->path, target, NULL, MS_BIND | MS_REC, NULL) < 0)
            return fail_errno(error, "cannot bind %s", entry->path);
    }
    return mount_restrict(STAGE_ROOT, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID, true, error);
}

int view_enter(struct view *view, struct error *error)
{
    const mode_t mask = umask(0);
    if (make_stage(&view->plan, error) < 0 || mount_plain_entries(view, error) < 0)
        return -1;
    vec_each (entry, &view->plan) {
        if (!is_plain(entry) && !str_equal(entry->path, "/") && mount_entry(view, entry, error) < 0)
            return -1;
    }
    if (covers_mount(view, error) < 0)
        return -1;
    umask(mask);
    /* The old root ends up on top of the new one. */
    if (chdir(STAGE_ROOT) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0)
        return fail_errno(error, "cannot leave the host's root");
    view->entered = true;
    return 0;
}
