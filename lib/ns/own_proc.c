#include "ns/own_proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mount.h>

#include "base/path.h"
#include "base/text.h"
#include "ns/caller.h"

/* The kernel judges a write to these by who makes it, and not by who opened the file. */
#define HARMLESS "comm,oom_score_adj,oom_adj,coredump_filter,clear_refs,timerslack_ns"

static int mount_writable(void)
{
    AUTO_CLOSE int context = fsopen("proc", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "subset", "pid", 0) < 0 ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC,
                   MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
}

bool own_proc_is_harmless(const char *path)
{
    const char *below = str_after(path, "/proc/");
    return below != NULL && str_list_has(HARMLESS, ',', path_base(below)) &&
           (strtol(below, NULL, 10) > 1 || str_after(below, "self/") ||
            str_after(below, "thread-self/"));
}

bool own_proc_answer(int *writable, int listener, const struct write_call *call)
{
    const char *below =
        call->kind == CALL_OPEN && call->path ? str_after(call->path, "/proc/") : NULL;
    /* Here "self" would be process 1. */
    if (below == NULL || !own_proc_is_harmless(call->path) || strtol(below, NULL, 10) <= 1 ||
        !caller_shares_view(call->thread))
        return false;
    if (*writable < 0 && (*writable = mount_writable()) < 0)
        return false;
    AUTO_CLOSE int fd =
        openat(*writable, below, (call->flags & (O_ACCMODE | O_APPEND)) | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        intercept_answer(listener, call, errno);
    else
        intercept_give(listener, call, fd);
    return true;
}
