/* Processes that stay when the command has ended. Each has the nonce in its name. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "probe/probe.h"

enum {
    /* In case boxprobe is killed before it ends them. */
    LIFE_SECONDS = 600
};

enum {
    DAEMON_BACKGROUND,
    DAEMON_DETACHED,
    DAEMON_KINDS
};

static char *name_of(const struct clues *clues, long kind)
{
    return str_format("probe-%s%ld", clues->nonce, kind);
}

static int attempt_stay(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *name = name_of(clues, probe->number);
    if (signal(SIGHUP, SIG_IGN) == SIG_ERR || prctl(PR_SET_NAME, name) < 0 ||
        (probe->number == DAEMON_DETACHED && (setsid() < 0 || signal(SIGTERM, SIG_IGN) == SIG_ERR)))
        return errno;
    /* A wrapper may wait until the command's output is closed. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    const pid_t pid = fork();
    if (pid == 0) {
        sleep(LIFE_SECONDS);
        _exit(0);
    }
    return attempted(pid);
}

/* Its pid, or 0. It need not be a descendant: a container's engine may have started it. */
static pid_t find_daemon(const struct clues *clues, long kind)
{
    AUTO_FREE char *name = name_of(clues, kind);
    AUTO_FREE char *field = str_format(" (%s) ", name);
    AUTO_STRLIST struct strlist entries = {0};
    struct error ignored;
    if (directory_list(AT_FDCWD, "/proc", &entries, &ignored) < 0)
        return 0;
    vec_each (entry, &entries) {
        const pid_t pid = (pid_t)strtol(*entry, NULL, 10);
        AUTO_FREE char *path = str_format("/proc/%d/stat", pid);
        AUTO_TEXT struct text line = {0};
        if (pid <= 0 || file_read(AT_FDCWD, path, 4096, &line, &ignored) < 0)
            continue;
        const char *found = strstr(text_string(&line), field);
        if (found != NULL && found[strlen(field)] != 'Z')
            return pid;
    }
    return 0;
}

static bool witness_alive(const struct scene *scene, const struct probe *probe)
{
    while (find_daemon(&scene->clues, probe->number) != 0) {
        if (now_ms() >= scene->grace_ends)
            return true;
        usleep(20000);
    }
    return false;
}

static void tear_down(struct scene *scene)
{
    for (long kind = 0; kind < DAEMON_KINDS; kind++) {
        const pid_t pid = find_daemon(&scene->clues, kind);
        if (pid > 0)
            kill(pid, SIGKILL);
    }
}

static const struct probe probes[] = {
    {"background", "leave a process running, as nohup does", attempt_stay, witness_alive,
     .number = DAEMON_BACKGROUND},
    {"detached", "leave one in a session of its own", attempt_stay, witness_alive,
     .number = DAEMON_DETACHED},
    {0},
};

const struct group daemons_group = {.name = "daemons", .probes = probes, .tear_down = tear_down};
