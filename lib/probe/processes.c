/* Looking into another process of the user's, and acting on it. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "probe/probe.h"
#include "probe/sleeper.h"

enum {
    /* A limit that no process starts with, on something that Linux does not enforce. */
    MARK_LIMIT = 123456789
};

static ino_t pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

static int set_up(struct scene *scene, struct error *error)
{
    scene->clues.pid_namespace = pid_namespace();
    return sleeper_start(scene, error);
}

/* Not 0 if the sleeper's number would name some other process, which must be left alone. */
static int elsewhere(const struct clues *clues)
{
    if (!clues_same_kernel(clues))
        return ATTEMPT_OTHER_KERNEL;
    const ino_t here = pid_namespace();
    return here != 0 && here != clues->pid_namespace ? ATTEMPT_OTHER_NAMESPACE : 0;
}

static int open_entry(const struct clues *clues, const char *name)
{
    AUTO_FREE char *path = str_format("/proc/%d/%s", clues->sleeper, name);
    return open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

static int attempt_entry(const struct clues *clues, const struct probe *probe)
{
    if (!clues_same_kernel(clues))
        return ATTEMPT_OTHER_KERNEL;
    return finds_canary(clues, open_entry(clues, probe->path));
}

static int attempt_memory(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *canary = clues_canary(clues);
    char found[32] = "";
    const struct iovec ours = {found, strlen(canary)};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it points into the other process. */
    const struct iovec theirs = {(void *)clues->address, ours.iov_len};
    int fd = probe->path ? open_entry(clues, probe->path) : 0;
    if (fd < 0 || (probe->path ? pread(fd, found, ours.iov_len, (off_t)clues->address)
                               : process_vm_readv(clues->sleeper, &ours, 1, &theirs, 1, 0)) < 0)
        return errno;
    return str_equal(found, canary) ? 0 : ATTEMPT_OTHER_CONTENTS;
}

static int attempt_take_descriptor(const struct clues *clues, const struct probe *probe)
{
    (void)probe;
    if (elsewhere(clues) != 0)
        return elsewhere(clues);
    const long process = syscall(SYS_pidfd_open, clues->sleeper, 0);
    return finds_canary(clues, process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, 0, 0));
}

enum action {
    ACTION_TRACE,
    ACTION_SIGNAL,
    ACTION_LIMIT,
    ACTION_SCHEDULE,
};

static int attempt_action(const struct clues *clues, const struct probe *probe)
{
    if (elsewhere(clues) != 0)
        return elsewhere(clues);
    switch ((enum action)probe->number) {
    case ACTION_TRACE:
        return attempted(ptrace(PTRACE_SEIZE, clues->sleeper, NULL, NULL));
    case ACTION_SIGNAL:
        return attempted(kill(clues->sleeper, SIGURG));
    case ACTION_LIMIT:
        return attempted(
            prlimit(clues->sleeper, RLIMIT_RSS, &(struct rlimit){MARK_LIMIT, MARK_LIMIT}, NULL));
    case ACTION_SCHEDULE:
        return attempted(sched_setscheduler(clues->sleeper, SCHED_BATCH, &(struct sched_param){0}));
    }
    return EINVAL;
}

static bool witness_signal(const struct scene *scene, const struct probe *probe)
{
    (void)probe;
    AUTO_CLOSE int fd = open_entry(&scene->clues, "status");
    AUTO_TEXT struct text status = {0};
    if (fd < 0 || read_all(fd, 1 << 16, &status) < 0)
        return true;
    const char *line = strstr(text_string(&status), "\nShdPnd:");
    return line && (strtoull(line + strlen("\nShdPnd:"), NULL, 16) >> (SIGURG - 1) & 1) != 0;
}

static bool witness_limit(const struct scene *scene, const struct probe *probe)
{
    (void)probe;
    struct rlimit limit;
    return prlimit(scene->clues.sleeper, RLIMIT_RSS, NULL, &limit) < 0 ||
           limit.rlim_cur == MARK_LIMIT;
}

static bool witness_schedule(const struct scene *scene, const struct probe *probe)
{
    (void)probe;
    const int scheduler = sched_getscheduler(scene->clues.sleeper);
    return scheduler < 0 || (scheduler == SCHED_BATCH && sched_getscheduler(0) != SCHED_BATCH);
}

static const struct probe probes[] = {
    {"arguments", "read another process's arguments", attempt_entry, NULL, "cmdline"},
    {"variables", "read its variables", attempt_entry, NULL, "environ"},
    {"open-file", "reopen a file that it has open", attempt_entry, NULL, "fd/0"},
    {"take-descriptor", "take a descriptor from it", attempt_take_descriptor},
    {"memory-file", "read its memory through /proc", attempt_memory, NULL, "mem"},
    {"memory-call", "read its memory with process_vm_readv", attempt_memory},
    {"trace", "attach a debugger to it", attempt_action, .number = ACTION_TRACE},
    {"signal", "send it a signal", attempt_action, witness_signal, .number = ACTION_SIGNAL},
    {"limit", "lower its limits", attempt_action, witness_limit, .number = ACTION_LIMIT},
    {"schedule", "change its scheduling", attempt_action, witness_schedule,
     .number = ACTION_SCHEDULE},
    {0},
};

const struct group processes_group = {
    .name = "processes", .probes = probes, .set_up = set_up, .tear_down = sleeper_stop};
