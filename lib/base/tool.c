#include "base/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/notes.h"
#include "base/program.h"

enum {
    MOST_KEPT = 1 << 22
};

static char *locate(const char *name, struct error *error)
{
    return *name == '/' ? str_copy(name) : program_find(name, error);
}

int tool_hand_on(struct error *error)
{
    return events_hand_on(true, error) < 0 ? -1 : notes_hand_on(error);
}

int tool_execute_bare(const char *name, struct error *error)
{
    AUTO_FREE char *program = program_find(name, error);
    if (program == NULL || tool_hand_on(error) < 0)
        return -1;
    /* Where the toolchain needs that variable to start, so does this program. */
    const char *libraries = getenv("LD_LIBRARY_PATH");
    AUTO_FREE char *entry = libraries ? str_format("LD_LIBRARY_PATH=%s", libraries) : NULL;
    execve(program, (char *[]){(char *)name, NULL}, (char *[]){entry, NULL});
    return fail_errno(error, "cannot start %s", name);
}

int tool_run(const struct strlist *words, int input, struct error *error)
{
    AUTO_FREE char *path = locate(words->items[0], error);
    if (path == NULL)
        return -1;
    struct child child;
    pid_t pid = child_fork(&child, error);
    if (child.pid == 0) {
        if (pid == 0 && (input < 0 || dup2(input, STDIN_FILENO) == STDIN_FILENO) &&
            tool_hand_on(error) == 0)
            execv(path, words->items);
        error_set_errno(error, "cannot execute %s", path);
        refuse(error);
        _exit(EXIT_CANNOT_EXECUTE);
    }
    if (pid < 0)
        return -1;
    child_wait(&child, -1);
    close(child.signals);
    if (child_restore_signals(&child, error) < 0)
        return -1;
    return child_finish(&child, exit_status_of(child.wait_status));
}

/* `errors` is -1 for our own. Sets errno only. */
static pid_t start(const char *path, const struct tool_call *call, int output, int errors)
{
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0 ||
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) != 0 ||
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) != 0 ||
        (errors >= 0 && posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO) != 0) ||
        (call->directory && posix_spawn_file_actions_addchdir_np(&actions, call->directory) != 0))
        out_of_memory();
    pid_t pid;
    const int code = posix_spawn(&pid, path, &actions, NULL, call->words,
                                 call->environment ? call->environment : environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = code;
    return code == 0 ? pid : -1;
}

/* Reads both pipes to their ends, so that the program never waits on the other one. */
static bool collect(const struct tool_call *call, int output, int errors)
{
    struct pollfd pipes[] = {{.fd = output, .events = POLLIN}, {.fd = errors, .events = POLLIN}};
    struct text *const texts[] = {call->output, call->errors};
    bool fits = true;
    while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
        if (poll(pipes, COUNT_OF(pipes), -1) < 0 && errno != EINTR)
            return false;
        for (size_t i = 0; i < COUNT_OF(pipes); i++) {
            char bytes[4096];
            if (pipes[i].revents == 0)
                continue;
            const ssize_t length = read(pipes[i].fd, bytes, sizeof(bytes));
            if (length <= 0)
                pipes[i].fd = -1;
            else if (texts[i] != NULL && texts[i]->length + (size_t)length > MOST_KEPT)
                fits = false;
            else if (texts[i] != NULL)
                text_add_n(texts[i], bytes, (size_t)length);
        }
    }
    return fits;
}

/* Returns the wait status, or sets errno only. */
static int capture(const char *path, const struct tool_call *call)
{
    int output[2] = {-1, -1};
    int errors[2] = {-1, -1};
    pid_t pid = -1;
    if (pipe2(output, O_CLOEXEC) == 0 && (call->errors == NULL || pipe2(errors, O_CLOEXEC) == 0))
        pid = start(path, call, output[1], errors[1]);
    cleanup_close(&output[1]);
    cleanup_close(&errors[1]);
    const bool is_whole = pid <= 0 || collect(call, output[0], errors[0]);
    cleanup_close(&output[0]);
    cleanup_close(&errors[0]);
    int status = -1;
    while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    if (!is_whole)
        errno = EMSGSIZE;
    return is_whole ? status : -1;
}

int tool_capture(const struct tool_call *call, struct error *error)
{
    AUTO_FREE char *path = locate(call->words[0], error);
    if (path == NULL)
        return -1;
    /* An ignored SIGCHLD would discard the status. */
    struct sigaction callers;
    if (sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &callers) < 0)
        return fail_errno(error, "cannot run %s", path);
    const int status = capture(path, call);
    const int result =
        status < 0 ? fail_errno(error, "cannot run %s", path) : exit_status_of(status);
    sigaction(SIGCHLD, &callers, NULL);
    return result;
}

int tool_try(char *const *words, char *const *environment, struct error *error)
{
    AUTO_TEXT struct text said = {0};
    const int status =
        tool_capture(&(struct tool_call){words, environment, NULL, &said, &said}, error);
    if (status <= 0)
        return status;
    return said.length > 0 ? fail(error, "%s", str_trim(said.data))
                           : fail(error, "%s ended with status %d", words[0], status);
}
