#include "base/deputy.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/privilege.h"

struct answer {
    int result;
    struct error error;
};

static ssize_t receive(int line, void *bytes, size_t size)
{
    ssize_t length;
    while ((length = read(line, bytes, size)) < 0 && errno == EINTR)
        continue;
    return length;
}

static void serve(const struct deputy_task *task, int line)
{
    /* A signal to the whole process group must leave it to tidy. The end of the line ends it. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_NAME, "cordon-deputy");
    struct error ignored;
    if (task->only_fd != 0 && descriptors_close((int[]){line, task->only_fd}, 2, &ignored) < 0)
        return;
    char request;
    if (receive(line, &request, sizeof(request)) == sizeof(request)) {
        /* The task may block, and then nothing would notice the end of the line. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        struct answer answer = {0};
        answer.result = task->act(task->context, &answer.error);
        prctl(PR_SET_PDEATHSIG, 0L);
        send(line, &answer, sizeof(answer), MSG_NOSIGNAL);
    }
    if (task->tidy != NULL)
        task->tidy(task->context);
}

int deputy_start(struct deputy *deputy, struct deputy_task task, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot start a process");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    const pid_t pid = fork();
    if (pid < 0)
        return fail_errno(error, "cannot start a process");
    if (pid == 0) {
        close(ours);
        serve(&task, theirs);
        _exit(0);
    }
    *deputy = (struct deputy){.pid = pid, .line = fd_take(&ours)};
    return 0;
}

int deputy_ask(const struct deputy *deputy, struct error *error)
{
    struct answer answer;
    if (send(deputy->line, "", 1, MSG_NOSIGNAL) < 0 ||
        receive(deputy->line, &answer, sizeof(answer)) != sizeof(answer))
        return fail(error, "a process that was to finish the work has been killed");
    if (answer.result < 0)
        *error = answer.error;
    return answer.result;
}

void deputy_dismiss(struct deputy *deputy)
{
    if (deputy->pid == 0)
        return;
    /* Closing would not do, since a later child may have a copy. */
    shutdown(deputy->line, SHUT_RDWR);
    close(deputy->line);
    while (waitpid(deputy->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    *deputy = (struct deputy){0};
}
