#include "guest/refresh.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/path.h"
#include "base/program.h"
#include "git/layout.h"

enum {
    /* A filter that a command has configured may never end. */
    PATIENCE_MS = 60000,
    /* For git to remove its lock. */
    GRACE_MS = 1000,
};

static void become_git(const char *work_tree, const char *git_dir)
{
    const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    variable_set("GIT_INDEX_FILE", NULL);
    variable_set("GIT_COMMON_DIR", NULL);
    variable_set("GIT_DIR", git_dir);
    variable_set("GIT_WORK_TREE", work_tree);
    if (setpgid(0, 0) == 0 && chdir(work_tree) == 0)
        execlp("git", "git", "-c", "core.hooksPath=/dev/null", "-c",
               "core.fsmonitor=", "update-index", "-q", "--unmerged", "--ignore-submodules",
               "--refresh", NULL);
}

static void refresh(const char *work_tree, const char *git_dir)
{
    const pid_t pid = fork();
    if (pid == 0) {
        become_git(work_tree, git_dir);
        _exit(EXIT_NOT_FOUND);
    }
    if (pid < 0)
        return;
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    struct pollfd ended = {process, POLLIN};
    if (process >= 0 && poll(&ended, 1, PATIENCE_MS) == 0 && kill(-pid, SIGTERM) == 0 &&
        poll(&ended, 1, GRACE_MS) == 0)
        kill(-pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

void refresh_indexes(const char *root, const struct ledger *ledger)
{
    vec_each (known, &ledger->known) {
        if (known->stamp.mode == 0 || !str_equal(path_base(known->path), ".git"))
            continue;
        AUTO_FREE char *work_tree = path_join(root, known->path);
        AUTO_FREE char *git_dir = NULL;
        AUTO_FREE char *common_dir = NULL;
        struct error ignored;
        path_up(work_tree);
        if (git_locate(work_tree, &git_dir, &common_dir, &ignored) == 0 && git_dir != NULL &&
            path_below(git_dir, root) != NULL)
            refresh(work_tree, git_dir);
    }
}
