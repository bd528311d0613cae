#include "ns/own_proc.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "ns/caller.h"

/* The kernel judges a write to these by who makes it, and not by who opened the file. */
#define HARMLESS "comm,oom_score_adj,oom_adj,coredump_filter,clear_refs,timerslack_ns"

enum {
    LARGEST_STATUS = 1 << 20
};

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

static bool allows_ptrace(const struct plan *plan)
{
    bool is_allowed = false;
    vec_each (rule, &plan->rules) {
        if ((rule->key != KEY_SYSCALL_ALLOW && rule->key != KEY_SYSCALL_DENY) ||
            !str_list_has("ptrace,@debug", ',', rule->value))
            continue;
        if (rule->key == KEY_SYSCALL_DENY)
            return false;
        is_allowed = true;
    }
    return is_allowed;
}

static pid_t status_field(const char *status, const char *name)
{
    const char *line = strstr(status, name);
    return line ? (pid_t)strtol(line + strlen(name), NULL, 10) : 0;
}

/*
 * The kernel judges a write to `mem` by who opened it, and process 1 may open any. So a caller gets
 * only memory that it can already write: its own, and that of a process which it traces.
 */
static bool may_write_memory(pid_t thread, int directory)
{
    AUTO_TEXT struct text status = {0};
    struct error gone;
    const pid_t caller = caller_process(thread);
    if (caller <= 1 || file_read(directory, "status", LARGEST_STATUS, &status, &gone) < 0)
        return false;
    const pid_t tracer = status_field(text_string(&status), "\nTracerPid:");
    return status_field(text_string(&status), "\nTgid:") == caller ||
           (tracer > 1 && caller_process(tracer) == caller);
}

bool own_proc_answer(int *writable, int listener, const struct plan *plan,
                     const struct write_call *call)
{
    const char *below =
        call->kind == CALL_OPEN && call->path ? str_after(call->path, "/proc/") : NULL;
    const bool is_memory = below && str_equal(path_base(below), "mem") && allows_ptrace(plan);
    /* Here "self" would be process 1. */
    if (below == NULL || !(is_memory || own_proc_is_harmless(call->path)) ||
        strtol(below, NULL, 10) <= 1 || !caller_shares_view(call->thread))
        return false;
    if (*writable < 0 && (*writable = mount_writable()) < 0)
        return false;
    /* The directory stays that process's, even if another gets its number. */
    AUTO_FREE char *parent = str_copy_n(below, (size_t)(path_base(below) - below));
    AUTO_CLOSE int directory = open_resolving(*writable, parent, O_PATH | O_DIRECTORY | O_CLOEXEC,
                                              RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
    if (directory < 0 || (is_memory && !may_write_memory(call->thread, directory)))
        return false;
    AUTO_CLOSE int fd = openat(directory, path_base(below),
                               (call->flags & (O_ACCMODE | O_APPEND)) | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        intercept_answer(listener, call, errno);
    else
        intercept_give(listener, call, fd);
    return true;
}
