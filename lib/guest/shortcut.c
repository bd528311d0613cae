#include "guest/shortcut.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel/request.h"

enum {
    STACK = 64 * 1024
};

/* The new process shares this, and all other memory, until it executes. The agent waits. */
struct launch {
    VEC(char *) words;
    VEC(char *) variables;
    const char *search;
    const char *directory;
    mode_t mask;
    const int *streams;
    bool failed;
};

static void set_variable(struct launch *launch, const char *entry)
{
    const size_t length = strcspn(entry, "=") + 1;
    vec_each (old, &launch->variables) {
        if (strncmp(*old, entry, length) == 0) {
            *old = (char *)entry;
            return;
        }
    }
    vec_push(&launch->variables, (char *)entry);
}

static void describe(struct launch *launch, const struct text *request)
{
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++)
        vec_push(&launch->variables, *entry);
    struct cursor next = cursor_over(request->data, request->length);
    for (const char *entry; (entry = request_next(&next, "env")) != NULL;)
        set_variable(launch, entry);
    vec_each (entry, &launch->variables) {
        if (launch->search == NULL)
            launch->search = str_after(*entry, "PATH=");
    }
    vec_push(&launch->variables, NULL);

    next = cursor_over(request->data, request->length);
    for (const char *word; (word = request_next(&next, "arg")) != NULL;)
        vec_push(&launch->words, (char *)word);
    vec_push(&launch->words, NULL);
    launch->directory = request_get(request, "workdir");
    launch->mask = (mode_t)request_number(request, "umask");
}

/*
 * A frame that ends in exec would leave the sanitizer's marks on the stack that the next one uses.
 */
#define UNSANITIZED __attribute__((no_sanitize("address")))

UNSANITIZED static void execute(const struct launch *launch)
{
    const char *name = launch->words.items[0];
    if (strchr(name, '/') != NULL) {
        execve(name, launch->words.items, launch->variables.items);
        return;
    }
    for (const char *next = launch->search; next != NULL;) {
        char path[PATH_MAX];
        const size_t length = strcspn(next, ":");
        if (length == 0 || length + strlen(name) + 2 > sizeof(path))
            return;
        *(char *)mempcpy(path, next, length) = '/';
        memcpy(path + length + 1, name, strlen(name) + 1);
        if (access(path, F_OK) == 0) {
            execve(path, launch->words.items, launch->variables.items);
            return;
        }
        next = next[length] ? next + length + 1 : NULL;
    }
}

/* The agent has no signal handler, and all of its other descriptors close at exec. */
UNSANITIZED static int become_command(void *context)
{
    struct launch *launch = context;
    const int *streams = launch->streams;
    sigset_t none;
    sigemptyset(&none);
    umask(launch->mask);
    if (dup2(streams[0], STDIN_FILENO) >= 0 && dup2(streams[1], STDOUT_FILENO) >= 0 &&
        dup2(streams[streams[2] < 0 ? 1 : 2], STDERR_FILENO) >= 0 && setsid() >= 0 &&
        chdir(launch->directory) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execute(launch);
    launch->failed = true;
    return 0;
}

pid_t shortcut_spawn(const struct text *request, const int streams[3])
{
    static _Alignas(16) char stack[STACK];
    struct launch launch = {.streams = streams};
    describe(&launch, request);
    pid_t pid =
        launch.words.items[0] == NULL || launch.directory == NULL
            ? -1
            : clone(become_command, stack + STACK, CLONE_VM | CLONE_VFORK | SIGCHLD, &launch);
    if (pid > 0 && launch.failed) {
        waitpid(pid, NULL, 0);
        pid = -1;
    }
    free(launch.words.items);
    free(launch.variables.items);
    return pid;
}
