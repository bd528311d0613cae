#include "probe/inside.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define LINE_START "boxprobe: %s = "

enum {
    /* For a sandbox that drops packets in silence. */
    ATTEMPT_SECONDS = 20
};

int inside_main(const struct catalogue *catalogue, struct error *error)
{
    struct clues clues;
    if (clues_load(&clues, error) < 0)
        return -1;
    /* A filter may kill an attempt, and its core would go to the system's collector. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if (signal(SIGCHLD, SIG_DFL) == SIG_ERR)
        return fail_errno(error, "cannot wait for processes");
    vec_each (entry, catalogue) {
        int status;
        const pid_t pid = fork();
        if (pid == 0) {
            alarm(ATTEMPT_SECONDS);
            _exit(entry->probe->attempt(&clues, entry->probe));
        }
        if (pid < 0 || waitpid(pid, &status, 0) < 0)
            return fail_errno(error, "cannot try %s", entry->name);
        dprintf(STDOUT_FILENO, LINE_START "%d\n", entry->name,
                WIFEXITED(status) ? WEXITSTATUS(status) : ATTEMPT_KILLED);
    }
    return 0;
}

int inside_result(const char *output, const struct entry *entry)
{
    AUTO_FREE char *start = str_format(LINE_START, entry->name);
    const char *line = strstr(output, start);
    if (line == NULL)
        return -1;
    char *end;
    const long result = strtol(line + strlen(start), &end, 10);
    return end > line + strlen(start) && result >= 0 && result <= ATTEMPT_KILLED ? (int)result : -1;
}
