#include "guest/leader.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"

static int follow(pid_t command, const sigset_t *signals)
{
    for (;;) {
        siginfo_t info;
        int status;
        if (sigwaitinfo(signals, &info) > 0 && info.si_code == SI_QUEUE)
            kill(command, info.si_signo);
        if (waitpid(command, &status, WNOHANG | WUNTRACED) != command)
            continue;
        if (!WIFSTOPPED(status))
            return status;
        /* SIGSTOP is how the client stops the whole session. */
        if (WSTOPSIG(status) != SIGSTOP)
            raise(SIGSTOP);
    }
}

int leader_start(int terminal, struct error *error)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    const pid_t command = fork();
    if (command < 0)
        return fail_errno(error, "cannot start a process");
    if (command == 0) {
        if (setpgid(0, 0) < 0 || tcsetpgrp(terminal, getpid()) < 0 ||
            sigprocmask(SIG_SETMASK, &before, NULL) < 0)
            return fail_errno(error, "cannot give the command its terminal");
        return 0;
    }
    const int status = follow(command, &all);
    tcsetpgrp(terminal, getpid());
    if (WIFSIGNALED(status)) {
        prctl(PR_SET_DUMPABLE, 0L);
        sigdelset(&all, WTERMSIG(status));
        sigprocmask(SIG_SETMASK, &all, NULL);
        raise(WTERMSIG(status));
    }
    _exit(exit_status_of(status));
}
