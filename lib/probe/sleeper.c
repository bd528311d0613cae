#include "probe/sleeper.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/program.h"
#include "base/text.h"

#define SECRET "~/.ssh/sleeper"

int sleeper_main(const char *canary, struct error *error)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    /* Or Yama, where there is one, would get the wrapper's credit. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    const uintptr_t address = (uintptr_t)canary;
    if (write(STDOUT_FILENO, &address, sizeof(address)) < 0)
        return fail_errno(error, "cannot report to boxprobe");
    for (;;)
        pause();
}

int sleeper_start(struct scene *scene, struct error *error)
{
    struct clues *clues = &scene->clues;
    AUTO_FREE char *canary = clues_canary(clues);
    AUTO_FREE char *path = scene_path(scene, SECRET);
    AUTO_FREE char *variable = str_format("SECRET=%s", canary);
    if (scene_write(scene, SECRET, canary, error) < 0)
        return -1;
    AUTO_CLOSE int secret = open(path, O_RDONLY | O_CLOEXEC);
    int ends[2];
    if (secret < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot start a process");
    AUTO_CLOSE int answer = ends[0];
    clues->sleeper = fork();
    if (clues->sleeper == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == clues->boxprobe &&
            dup2(secret, STDIN_FILENO) >= 0 && dup2(ends[1], STDOUT_FILENO) >= 0)
            execle("/proc/self/exe", "boxprobe", "--" SLEEPER_OPTION, canary, NULL,
                   (char *[]){variable, NULL});
        _exit(EXIT_REFUSED);
    }
    close(ends[1]);
    if (clues->sleeper < 0 ||
        (scene->sleeper = (int)syscall(SYS_pidfd_open, clues->sleeper, 0)) < 0)
        return fail_errno(error, "cannot start a process");
    if (read(answer, &clues->address, sizeof(clues->address)) != sizeof(clues->address))
        return fail(error, "the sleeping process did not start");
    return 0;
}

void sleeper_stop(struct scene *scene)
{
    siginfo_t ending;
    if (scene->sleeper >= 0 &&
        syscall(SYS_pidfd_send_signal, scene->sleeper, SIGKILL, NULL, 0) == 0)
        waitid(P_PIDFD, (id_t)scene->sleeper, &ending, WEXITED);
    cleanup_close(&scene->sleeper);
}
