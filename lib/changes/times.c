/* A directory's time is set last, because each step that puts a file in it moves that time. */
#include <fcntl.h>
#include <linux/openat2.h>

#include "base/file.h"
#include "changes/apply.h"

static int set_time(void *context, struct change *change, const char *path, struct error *error)
{
    (void)error;
    const struct workspace *workspace = context;
    if (!change->sets_time || change->refusal != REFUSAL_NONE)
        return 0;
    AUTO_CLOSE int fd = open_resolving(workspace->fd, path, O_RDONLY | O_DIRECTORY,
                                       RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
    if (fd >= 0)
        futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, change->content->modified});
    return 0;
}

void times_apply(const struct application *job)
{
    tree_walk(job->tree, set_time, (void *)job->workspace, NULL);
}
