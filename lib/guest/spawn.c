#include "guest/spawn.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "base/program.h"
#include "channel/frame.h"
#include "channel/request.h"
#include "guest/action.h"
#include "guest/shortcut.h"

void terminal_resize(int terminal, uint32_t size)
{
    struct winsize window = {.ws_row = (uint16_t)(size >> 16), .ws_col = (uint16_t)size};
    if (terminal >= 0)
        ioctl(terminal, TIOCSWINSZ, &window);
}

void terminal_end_input(int terminal)
{
    /* Twice, since the first end-of-file character may only finish a line. */
    struct termios modes;
    if (terminal >= 0 && tcgetattr(terminal, &modes) == 0)
        write_all(terminal, (cc_t[]){modes.c_cc[VEOF], modes.c_cc[VEOF]}, 2);
}

/* A shell's jobs and timeout(1) leave the leader's group, and no call signals a session. */
static void signal_other_groups(pid_t session, int signal)
{
    VEC(pid_t) groups = {0};
    vec_push(&groups, session);
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes)) != NULL;) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        pid_t group = pid > 0 && getsid(pid) == session ? getpgid(pid) : -1;
        vec_each (done, &groups)
            group = *done == group ? -1 : group;
        if (group > 1 && kill(-group, signal) == 0)
            vec_push(&groups, group);
    }
    if (processes != NULL)
        closedir(processes);
    free(groups.items);
}

void process_signal(const struct process *process, int signal, bool whole_group)
{
    if (whole_group && process->joined)
        signal_other_groups(process->pid, signal);
    /* The group does not exist until the new process has run a little. */
    if (whole_group && kill(-process->pid, signal) == 0)
        return;
    if (process->joined && process->terminal >= 0)
        sigqueue(process->pid, signal, (union sigval){0});
    else
        kill(process->pid, signal);
}

void process_kill_session(const struct process *process)
{
    kill(-process->pid, SIGKILL);
    signal_other_groups(process->pid, SIGKILL);
}

static int open_pipe(struct process *process, int theirs[3], int stream)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    process->fds[stream] = ends[stream == 0];
    theirs[stream] = ends[stream != 0];
    fcntl(ends[0], F_SETPIPE_SZ, FRAME_WINDOW);
    return fcntl(process->fds[stream], F_SETFL, O_NONBLOCK);
}

static int open_terminal(struct process *process, int theirs[3], uint32_t size)
{
    process->terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (process->terminal < 0 || unlockpt(process->terminal) < 0)
        return -1;
    terminal_resize(process->terminal, size);
    for (int stream = 0; stream < 2; stream++) {
        process->fds[stream] = fcntl(process->terminal, F_DUPFD_CLOEXEC, 0);
        theirs[stream] = ioctl(process->terminal, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
        if (process->fds[stream] < 0 || theirs[stream] < 0)
            return -1;
    }
    return 0;
}

static int open_streams(struct process *process, int theirs[3], const struct text *request)
{
    if (request_get(request, "terminal")) {
        if (open_terminal(process, theirs, (uint32_t)request_number(request, "terminal")) < 0)
            return -1;
    } else if (open_pipe(process, theirs, 0) < 0 || open_pipe(process, theirs, 1) < 0) {
        return -1;
    }
    /* Reading it gives EBADF, as a closed one does, and poll does not wait. */
    if (request_get(request, "unreadable")) {
        close(theirs[0]);
        if ((theirs[0] = open("/", O_PATH | O_CLOEXEC)) < 0)
            return -1;
    }
    return request_get(request, "merge") ? 0 : open_pipe(process, theirs, 2);
}

static int enter(const int theirs[3], bool has_terminal, const struct machine *machine,
                 struct error *error)
{
    sigset_t none;
    sigemptyset(&none);
    if (dup2(theirs[0], 0) < 0 || dup2(theirs[1], 1) < 0 ||
        dup2(theirs[2] < 0 ? theirs[1] : theirs[2], 2) < 0 || setsid() < 0 ||
        (has_terminal && ioctl(0, TIOCSCTTY, 0) < 0) || sigprocmask(SIG_SETMASK, &none, NULL) < 0)
        return fail_errno(error, "cannot prepare a process in the guest");
    /* Not every job execs, and no job may hold another's pipes, or its own other ends, open. */
    const int kept[] = {machine->stage, machine->ledger, machine->proposals,
                        machine->notifier.inotify, machine->notifier.memory};
    int last = STDERR_FILENO;
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        last = MAX(last, kept[i]);
    for (int fd = STDERR_FILENO + 1; fd < last; fd++) {
        bool is_kept = false;
        for (size_t i = 0; i < COUNT_OF(kept); i++)
            is_kept |= fd == kept[i];
        if (!is_kept)
            close(fd);
    }
    close_range((unsigned)last + 1, ~0U, 0);
    return 0;
}

/* The limits that commands have reached are no reason to end the others. */
static void explain_failure(struct process *process, int code)
{
    for (int stream = 0; stream < 3; stream++)
        cleanup_close(&process->fds[stream]);
    cleanup_close(&process->terminal);
    *process = (struct process){.pid = -1, .fds = {-1, -1, -1}, .terminal = -1};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return;
    dprintf(ends[1], "%s: cannot start a process: %s\n", program_name(), strerror(code));
    close(ends[1]);
    process->fds[2] = ends[0];
}

void process_spawn(struct process *process, const struct text *request,
                   const struct machine *machine)
{
    *process = (struct process){.pid = -1,
                                .fds = {-1, -1, -1},
                                .terminal = -1,
                                .joined = request_get(request, "joined") != NULL};
    int theirs[3] = {-1, -1, -1};
    if (open_streams(process, theirs, request) == 0) {
        if (machine->is_process && process->joined && process->terminal < 0 &&
            request_get(request, "file-size") == NULL)
            process->pid = shortcut_spawn(request, theirs);
        if (process->pid < 0)
            process->pid = fork();
    }
    if (process->pid == 0) {
        struct error error;
        if (enter(theirs, process->terminal >= 0, machine, &error) < 0)
            _exit(refuse(&error));
        _exit(action_perform(request, machine));
    }
    for (int stream = 0; stream < 3; stream++)
        cleanup_close(&theirs[stream]);
    if (process->pid < 0)
        explain_failure(process, errno);
}
