/*
 * fail-call PROCESS CALL PROGRAM [ARG]...
 *
 * Runs PROGRAM and makes one system call fail with EIO: the CALLth, from 1, of the PROCESSth
 * process to appear, from 1. Nothing fails once PROGRAM has executed another. Exits with PROGRAM's
 * status, or with 99 if there was no such call. strace counts in every process at once, so its
 * failure in a parent hides the call with the same number in a child.
 */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_BROKEN = 98,
    EXIT_NO_SUCH_CALL = 99,
    PROCESSES_MOST = 16
};

struct target {
    long process;
    long calls_left;
    int executions;
    unsigned seen[PROCESSES_MOST];
};

static bool should_fail(struct target *target, const struct seccomp_notif *call)
{
    target->executions += call->data.nr == SYS_execve;
    if (target->executions != 1 || call->data.nr == SYS_execve || call->data.nr == SYS_exit_group)
        return false;
    long index = 0;
    while (index < PROCESSES_MOST - 1 && target->seen[index] && target->seen[index] != call->pid)
        index++;
    target->seen[index] = call->pid;
    return index + 1 == target->process && --target->calls_left == 0;
}

/* From the filter on every call waits for the parent, which learns of it through shared memory. */
static void start(char **argv, volatile int *listener)
{
    struct sock_filter notify = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    *listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                             &(struct sock_fprog){1, &notify});
    if (*listener > 0)
        execv(argv[0], argv);
    err(EXIT_BROKEN, "cannot run %s", argv[0]);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        errx(EXIT_BROKEN, "usage: fail-call PROCESS CALL PROGRAM [ARG]...");
    struct target target = {strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10)};
    volatile int *theirs =
        mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t pid = theirs == MAP_FAILED ? -1 : fork();
    if (pid < 0)
        err(EXIT_BROKEN, "cannot fork");
    if (pid == 0)
        start(argv + 3, theirs);
    while (*theirs == 0)
        usleep(100);
    int process = (int)syscall(SYS_pidfd_open, pid, 0);
    int listener = (int)syscall(SYS_pidfd_getfd, process, *theirs, 0);
    if (listener < 0)
        err(EXIT_BROKEN, "cannot take the listener");

    struct pollfd watched[] = {{listener, POLLIN}, {process, POLLIN}};
    while (poll(watched, 2, -1) > 0 && watched[1].revents == 0) {
        struct seccomp_notif call = {0};
        if (!(watched[0].revents & POLLIN) || ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
            continue;
        struct seccomp_notif_resp answer = {.id = call.id, .error = -EIO};
        if (!should_fail(&target, &call))
            answer =
                (struct seccomp_notif_resp){call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
    int status;
    if (waitpid(pid, &status, 0) < 0)
        err(EXIT_BROKEN, "cannot wait");
    if (target.calls_left > 0)
        return EXIT_NO_SUCH_CALL;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
