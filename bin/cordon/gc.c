/* --gc, and the sweep that a run starts now and then. The work is for cordon-gc, in libexec. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/notes.h"
#include "base/program.h"
#include "launch.h"
#include "store/scratch.h"

int gc_execute(const char *action)
{
    struct error error;
    AUTO_FREE char *path = program_find("cordon-gc", &error);
    if (path != NULL) {
        execv(path, (char *[]){path, (char *)action, NULL});
        error_set_errno(&error, "cannot execute %s", path);
    }
    return refuse(&error);
}

/* Whoever waits for the run's output, or for one of its descriptors to close, must not wait. */
static void sweep_detached(void)
{
    const int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (null < 0 || dup2(null, fd) < 0)
            return;
    }
    if (close_range(STDERR_FILENO + 1, ~0U, 0) < 0 || setsid() < 0 || chdir("/") < 0 || fork() != 0)
        return;
    setpriority(PRIO_PROCESS, 0, PRIO_MAX - 1);
    gc_execute("sweep");
}

void gc_sweep_if_due(void)
{
    if (!scratch_take_sweep())
        return;
    const pid_t pid = fork();
    if (pid == 0) {
        sweep_detached();
        _exit(0);
    }
    if (pid > 0)
        waitpid(pid, NULL, 0);
}
