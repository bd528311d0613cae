#include "ns/lent_cache.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "ns/bind.h"

/* Scratch, as a directory of the stage in which no link is followed: commands write there. */
#define SCRATCH "scratch"

static int make_in_scratch(const struct view *view, const char *path, char **staged_name)
{
    *staged_name = path_join(SCRATCH, path_below(path, view->plan->places.scratch));
    AUTO_CLOSE int made = open_made(*staged_name, strlen(*staged_name));
    return made < 0 ? -1 : 0;
}

int lent_cache_mount(const struct view *view, const struct mount *entry, const char *target,
                     struct error *error)
{
    if (mkdir(SCRATCH, 0700) == 0 &&
        mount_bind(view->plan->places.scratch, SCRATCH, MOUNT_ATTR_NOSYMFOLLOW, error) < 0)
        return -1;
    /* Through a link, because commas and colons in a path would be taken for syntax. */
    AUTO_FREE char *lower = str_format("cache%td", entry - view->plan->mounts.items);
    AUTO_FREE char *real_work = path_join(view->cache_work, lower);
    AUTO_FREE char *upper = NULL;
    AUTO_FREE char *work = NULL;
    AUTO_FREE char *merged = str_format("%s.d", lower);
    if (symlink(entry->source, lower) < 0 || mkdir(merged, 0700) < 0 ||
        make_in_scratch(view, entry->path, &upper) < 0 ||
        make_in_scratch(view, real_work, &work) < 0)
        return fail_errno(error, "cannot prepare to lend %s", entry->source);
    AUTO_FREE char *options =
        str_format("lowerdir=%s,upperdir=%s,workdir=%s,userxattr,volatile", lower, upper, work);
    if (mount("overlay", merged, "overlay", MS_NOSUID | MS_NODEV, options) == 0)
        return mount_bind(merged, target, 0, error);
    error_set_errno(error, "cannot lend %s", entry->source);
    return fail_advise(error, "it must hold no mount, and %s must be on a local disk",
                       view->plan->places.scratch);
}
