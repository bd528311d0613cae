#include "run/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

enum {
    PROC_FILE_MOST = 1 << 26,
    /* Each level holds a descriptor. What lies deeper comes up as its ancestors die. */
    DEPTH_MOST = 128,
};

int tree_adopt_orphans(struct error *error)
{
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return fail_errno(error, "cannot adopt the command's orphans");
    if (access("/proc/thread-self/children", R_OK) == 0)
        return 0;
    error_set_errno(error, "cannot follow the command's processes: /proc/thread-self/children");
    return fail_advise(error, "mount /proc, on a kernel with CONFIG_PROC_CHILDREN");
}

bool tree_is_empty(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0 && errno == ECHILD;
}

pid_t tree_parse_parent(const char *stat)
{
    /* "PID (NAME) STATE PARENT ...", where the process chose NAME. */
    const char *rest = strrchr(stat, ')');
    if (rest == NULL || strlen(rest) < 5)
        return -1;
    char *end;
    long parent = strtol(rest + 4, &end, 10);
    return end > rest + 4 && *end == ' ' ? (pid_t)parent : -1;
}

static char *read_proc(int process, const char *file)
{
    AUTO_TEXT struct text contents = {0};
    struct error ignored;
    return file_read(process, file, PROC_FILE_MOST, &contents, &ignored) < 0 ? str_copy("")
                                                                             : text_take(&contents);
}

static void list_children(int process, struct strlist *children)
{
    AUTO_STRLIST struct strlist threads = {0};
    struct error ignored;
    if (directory_list(process, "task", &threads, &ignored) < 0)
        return;
    vec_each (thread, &threads) {
        AUTO_FREE char *file = str_format("task/%s/children", *thread);
        AUTO_FREE char *pids = read_proc(process, file);
        strlist_add_split(children, pids, ' ');
    }
}

/*
 * A directory of /proc stands for one process even if its pid is reused, and even if that /proc
 * numbers processes for another PID namespace. So all pids here are the ones that /proc gives.
 */
static void signal_each(const struct strlist *children, pid_t parent, pid_t self, int signal,
                        int depth)
{
    vec_each (pid, children) {
        AUTO_FREE char *path = str_format("/proc/%s", *pid);
        AUTO_CLOSE int process = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        AUTO_FREE char *stat = read_proc(process, "stat");
        pid_t found = tree_parse_parent(stat);
        if (found != parent && found != self)
            continue;
        /* Listed first, because they move to this process when their parent dies. */
        AUTO_STRLIST struct strlist theirs = {0};
        if (depth < DEPTH_MOST)
            list_children(process, &theirs);
        syscall(SYS_pidfd_send_signal, process, signal, NULL, 0);
        signal_each(&theirs, (pid_t)strtol(*pid, NULL, 10), self, signal, depth + 1);
    }
}

void tree_signal(int signal)
{
    AUTO_CLOSE int process = open("/proc/self", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *stat = read_proc(process, "stat");
    pid_t self = (pid_t)strtol(stat, NULL, 10);
    AUTO_STRLIST struct strlist children = {0};
    list_children(process, &children);
    if (self > 0)
        signal_each(&children, self, self, signal, 0);
}
