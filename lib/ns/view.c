#include "ns/view.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "ns/bind.h"
#include "ns/covers.h"
#include "ns/image.h"
#include "ns/lent_cache.h"
#include "ns/lift.h"
#include "ns/namespaces.h"
#include "ns/nest.h"

enum {
    LARGEST_ACCOUNT_FILE = 64 << 20
};

static const struct step device_links[] = {
    {"/dev/fd", "/proc/self/fd"},       {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"}, {"/dev/stderr", "/proc/self/fd/2"},
    {"/dev/ptmx", "pts/ptmx"},
};

/* Whether the path is in the view's own root, and not in something mounted there. */
static bool is_roots(const mount_list *mounts, const char *path)
{
    const struct mount *holder = mounts_find(mounts, path);
    return holder == NULL || holder->kind == MOUNT_IMAGE;
}

static int make_stage(const mount_list *mounts, struct error *error)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno(error, "cannot make mounts private");
    /* Copied before the stage lies on it. */
    const struct mount *root = is_roots(mounts, "/") ? NULL : mounts_find(mounts, "/");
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

/* The stage is new and nobody else's, so looking before making would only cost time. */
static int create_with_parents(char *path, const char *target, bool is_directory)
{
    if (create(path, target, is_directory) == 0 || errno == EEXIST)
        return 0;
    char *slash = strrchr(path, '/');
    if (errno != ENOENT || slash == NULL)
        return -1;
    *slash = '\0';
    const int parent = create_with_parents(path, NULL, true);
    *slash = '/';
    return parent < 0 ? -1 : create(path, target, is_directory);
}

/* In a home that is kept, an earlier command may have left a link in the way. */
static int create_warily(const char *path, const char *target, bool is_directory)
{
    AUTO_CLOSE int parent = open_made(path, (size_t)(path_base(path) - path));
    if (parent < 0)
        return -1;
    const char *name = path_base(path);
    const int made = target         ? symlinkat(target, parent, name)
                     : is_directory ? mkdirat(parent, name, 0755)
                                    : mknodat(parent, name, S_IFREG | 0644, 0);
    return made < 0 && errno != EEXIST ? -1 : 0;
}

/* Makes a link, directory or empty file in the view, with the directories above it. */
static int make_node(const struct mount *holder, const char *path, const char *target,
                     bool is_directory, struct error *error)
{
    AUTO_FREE char *node = staged(path);
    const bool is_kept = holder != NULL && holder->source != NULL;
    return (is_kept ? create_warily(node, target, is_directory)
                    : create_with_parents(node, target, is_directory)) < 0
               ? fail_errno(error, "cannot make a place for %s", path)
               : 0;
}

static const struct mount *parent_of(const mount_list *mounts, const struct mount *entry)
{
    return entry->parent < 0 ? NULL : &mounts->items[entry->parent];
}

/* Makes every node that belongs directly in `holder`; NULL is the bare root. */
static int furnish(const struct view *view, const struct mount *holder, struct error *error)
{
    const mount_list *mounts = &view->plan->mounts;
    vec_each (entry, mounts) {
        if (parent_of(mounts, entry) == holder &&
            make_node(holder, entry->path, NULL, entry->is_directory, error) < 0)
            return -1;
    }
    for (size_t i = 0; i < view->plan->grants.steps.count + COUNT_OF(device_links); i++) {
        const struct step *step = i < COUNT_OF(device_links)
                                      ? &device_links[i]
                                      : &view->plan->grants.steps.items[i - COUNT_OF(device_links)];
        if (mounts_find(mounts, step->path) == holder &&
            make_node(holder, step->path, step->target, true, error) < 0)
            return -1;
    }
    return mounts_find(mounts, view->plan->places.directory) == holder
               ? make_node(holder, view->plan->places.directory, NULL, true, error)
               : 0;
}

/* The caller's terminal is not among the private ones, so it needs another name for ttyname(3). */
static bool has_console(const struct view *view)
{
    return view->terminal != NULL && is_roots(&view->plan->mounts, "/dev/console");
}

/* For a sandbox that starts inside this one. */
static int leave_word(const struct view *view, struct error *error)
{
    if (!is_roots(&view->plan->mounts, NEST_FILE) || view->plan->places.workspace == NULL)
        return 0;
    AUTO_TEXT struct text contents = {0};
    nest_describe(view->plan, &contents);
    AUTO_CLOSE int fd = open(STAGE_ROOT NEST_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0444);
    return fd < 0 || write_all(fd, contents.data, contents.length) < 0
               ? fail_errno(error, "cannot write " NEST_FILE)
               : 0;
}

static int mount_overlay(const struct view *view, const char *target, struct error *error)
{
    /* Through links, because commas and colons in a path would be taken for syntax. */
    struct stat status;
    if (symlink(view->plan->copied, "lower") < 0 || symlink(view->layers, "layers") < 0 ||
        stat("lower", &status) < 0 || mkdir("layers/work", 0700) < 0 ||
        mkdir("layers/upper", 0700) < 0 || chmod("layers/upper", status.st_mode & 07777) < 0)
        return fail_errno(error, "cannot prepare a copy of %s", view->plan->copied);
    /* Without volatile, unmounting would sync the whole disk. */
    AUTO_FREE char *options =
        str_format("lowerdir=%slower,upperdir=layers/upper,workdir=layers/work,userxattr,volatile",
                   access("layers/shown", F_OK) == 0 ? "layers/shown:" : "");
    if (mount("overlay", target, "overlay", MS_NOSUID | MS_NODEV, options) == 0)
        return 0;
    error_set_errno(error, "cannot put an overlay on %s", view->plan->copied);
    return fail_advise(error, "it must hold no mount, and %s must be on a local disk",
                       view->layers);
}

static int mount_temporary(const struct view *view, const struct mount *entry, const char *target,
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
        if (mounts_find(&view->plan->mounts, path) == entry &&
            mount_bind(place, place, MOUNT_ATTR_RDONLY, error) < 0)
            return -1;
    }
    return 0;
}

/* A directory of the stage, or the one that is kept, with the way to what is mounted in it. */
static int mount_own(const struct view *view, const struct mount *entry, const char *target,
                     struct error *error)
{
    const char *name = entry->kind == MOUNT_HOME ? "home" : "bare";
    if (entry->source == NULL && mkdir(name, entry->kind == MOUNT_HOME ? 0700 : 0755) < 0)
        return fail_errno(error, "cannot make a private %s", entry->path);
    if (mount_bind(entry->source ? entry->source : name, target,
                   MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, error) < 0 ||
        furnish(view, entry, error) < 0)
        return -1;
    return entry->writable ? 0 : mount_restrict(target, MOUNT_ATTR_RDONLY, false, error);
}

static uint64_t attributes_of(const struct view *view, const struct mount *entry)
{
    /* In an image Landlock allows all writing, and a read-only mount leaves devices writable. */
    const bool shuts_devices = view->image != NULL && entry->is_directory && !entry->writable;
    return MOUNT_ATTR_NOSUID | (entry->writable ? 0 : MOUNT_ATTR_RDONLY) |
           (entry->executable ? 0 : MOUNT_ATTR_NOEXEC) | (shuts_devices ? MOUNT_ATTR_NODEV : 0);
}

static int mount_entry(const struct view *view, const struct mount *entry, struct error *error)
{
    AUTO_FREE char *target = staged(entry->path);

    switch (entry->kind) {
    case MOUNT_COPY:
        return view->clone
                   ? mount_bind(view->clone, target, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, error)
                   : mount_overlay(view, target, error);
    case MOUNT_TEMPORARY:
        return mount_temporary(view, entry, target, error);
    case MOUNT_HOME:
    case MOUNT_BARE:
        return mount_own(view, entry, target, error);
    case MOUNT_CACHE:
        return lent_cache_mount(view, entry, target, error);
    case MOUNT_TERMINALS:
        if (mount("devpts", target, "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=0666,mode=0600") < 0)
            return fail_errno(error, "cannot make a private /dev/pts");
        return 0;
    case MOUNT_PROC:
        /* Only the mount is read-only, so that own_proc.c can make another that is not. */
        if (namespaces_mount_proc(target, error) < 0)
            return -1;
        return entry->writable ? 0 : mount_restrict(target, MOUNT_ATTR_RDONLY, false, error);
    default:
        return mount_bind(entry->path, target, attributes_of(view, entry), error);
    }
}

/* Most entries are of this kind. They take one call each, and one more makes them all read-only. */
static bool is_plain(const struct mount *entry)
{
    return entry->kind == MOUNT_BIND && entry->parent < 0 && !entry->writable && entry->executable;
}

static int mount_root(const struct view *view, struct error *error)
{
    const mount_list *mounts = &view->plan->mounts;
    const struct mount *root = mounts_find(mounts, "/");
    if (!is_roots(mounts, "/"))
        return root->writable ? 0 : mount_restrict(STAGE_ROOT, MOUNT_ATTR_RDONLY, true, error);
    if (furnish(view, root, error) < 0 || leave_word(view, error) < 0 ||
        (has_console(view) && make_node(NULL, "/dev/console", NULL, false, error) < 0) ||
        (root != NULL && image_mount(view, error) < 0) ||
        (has_console(view) && mount_bind(view->terminal, STAGE_ROOT "/dev/console", 0, error) < 0))
        return -1;
    if (root != NULL)
        return 0;
    vec_each (entry, mounts) {
        AUTO_FREE char *target = is_plain(entry) ? staged(entry->path) : NULL;
        if (target != NULL && mount(entry->path, target, NULL, MS_BIND | MS_REC, NULL) < 0)
            return fail_errno(error, "cannot bind %s", entry->path);
    }
    return mount_restrict(STAGE_ROOT, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID, true, error);
}

static int add_lines(const struct view *view, const char *path, const char *lines,
                     struct error *error)
{
    if (lines == NULL || !mount_is_hosts(mounts_find(&view->plan->mounts, path)))
        return 0;
    AUTO_TEXT struct text text = {0};
    AUTO_FREE char *target = staged(path);
    const char *name = path_base(path);
    if (file_read(AT_FDCWD, path, LARGEST_ACCOUNT_FILE, &text, error) < 0)
        return -1;
    text_addf(&text, "%s%s", text.length && text.data[text.length - 1] != '\n' ? "\n" : "", lines);
    if (file_replace(AT_FDCWD, name, text.data, text.length, error) < 0)
        return -1;
    return mount_bind(name, target, MOUNT_ATTR_RDONLY, error);
}

/* It lies under /proc, since only what is mounted in the namespace can be bound from. */
static int make_store(struct view *view, struct error *error)
{
    view->store = -1;
    if (view->guards.patterns.count == 0 && !lift_is_needed(view))
        return 0;
    if (mkdir("store", 0700) < 0 || mount("store", STAGE_ROOT "/proc", NULL, MS_BIND, NULL) < 0 ||
        (view->store = open(STAGE_ROOT "/proc", O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_errno(error, "cannot make a place for covers");
    return 0;
}

int view_enter(struct view *view, struct error *error)
{
    const mode_t mask = umask(0);
    if (make_stage(&view->plan->mounts, error) < 0 || mount_root(view, error) < 0 ||
        make_store(view, error) < 0)
        return -1;
    vec_each (entry, &view->plan->mounts) {
        if (!is_plain(entry) && !str_equal(entry->path, "/") && mount_entry(view, entry, error) < 0)
            return -1;
    }
    if (add_lines(view, "/etc/passwd", view->plan->account, error) < 0 ||
        add_lines(view, "/etc/group", view->plan->group, error) < 0 || covers_pin(view, error) < 0)
        return -1;
    umask(mask);
    /* The old root ends up on top of the new one. */
    if (chdir(STAGE_ROOT) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0 || (view->root = open("/", O_PATH | O_CLOEXEC)) < 0)
        return fail_errno(error, "cannot leave the host's root");
    return 0;
}
