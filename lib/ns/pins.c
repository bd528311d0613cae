/* A guard would be worth nothing if its ancestors, or the links that lead to it, could move. */
#include <errno.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/path.h"
#include "ns/bind.h"
#include "ns/covers.h"

/* Adds the path and its ancestors, as far as the command could rename them. */
static void add_pins(const mount_list *mounts, const char *path, bool itself, struct strlist *pins)
{
    AUTO_FREE char *ancestor = str_copy(path);
    for (bool more = itself || path_up(ancestor); more; more = path_up(ancestor)) {
        const struct mount *holder = mounts_find(mounts, ancestor);
        const bool can_move = mount_is_hosts(holder) || (holder && holder->kind == MOUNT_HOME);
        if (can_move && holder->writable && !str_equal(holder->path, ancestor))
            strlist_add(pins, ancestor);
    }
}

/*
 * The kernel refuses to rename or remove what is a mount point anywhere in the namespace. So the
 * pins go on a layer that a clean copy then covers: in the command's own layer they would be
 * boundaries that rename(2) cannot cross.
 */
static int pin_in(const mount_list *mounts, const struct mount *holder, const struct strlist *pins,
                  struct error *error)
{
    AUTO_FREE char *top = staged(holder->path);
    AUTO_CLOSE int clean = -1;
    for (size_t i = pins->count; i-- > 0;) {
        if (mounts_find(mounts, pins->items[i]) != holder)
            continue;
        if (clean < 0 && (clean = mount_copy(top, 0, error)) < 0)
            return -1;
        AUTO_FREE char *target = staged(pins->items[i]);
        struct stat status;
        const bool is_missing = lstat(target, &status) < 0;
        /* A home of the command's own lacks the host's links, unless they lead to a grant. */
        if (is_missing && errno == ENOENT && holder->kind == MOUNT_HOME)
            continue;
        if (is_missing)
            return fail_errno(error, "cannot pin %s", pins->items[i]);
        if (mount_bind(S_ISDIR(status.st_mode) ? "pin.d" : "pin", target, MOUNT_ATTR_RDONLY,
                       error) < 0)
            return -1;
    }
    return clean < 0 ? 0 : mount_attach(clean, top, error);
}

int covers_pin(const struct view *view, struct error *error)
{
    const mount_list *mounts = &view->plan->mounts;
    AUTO_STRLIST struct strlist pins = {0};
    vec_each (guard, &view->guards.found) {
        if (!guard->movable && covers_are_needed(view, guard))
            add_pins(mounts, guard->path, false, &pins);
    }
    vec_each (step, &view->guards.steps)
        add_pins(mounts, step->path, true, &pins);
    if (pins.count == 0)
        return 0;
    strlist_sort(&pins);
    if (mknod("pin", S_IFREG, 0) < 0 || mkdir("pin.d", 0) < 0)
        return fail_errno(error, "cannot pin %s", pins.items[0]);
    vec_each (entry, mounts) {
        if (entry->writable && pin_in(mounts, entry, &pins, error) < 0)
            return -1;
    }
    return 0;
}
