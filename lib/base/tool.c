#include "base/tool.h"

#include <unistd.h>

#include "base/chain.h"
#include "base/child.h"
#include "base/program.h"

int tool_run(const struct strlist *words, int input, struct error *error)
{
    AUTO_FREE char *path = chain_find(words->items[0], error);
    if (path == NULL)
        return -1;
    struct child child;
    pid_t pid = child_fork(&child, error);
    if (child.pid == 0) {
        if (pid == 0 && (input < 0 || dup2(input, STDIN_FILENO) == STDIN_FILENO) &&
            events_hand_on(true, error) == 0)
            execv(path, words->items);
        error_set_errno(error, "cannot execute %s", path);
        _exit(refuse(error));
    }
    if (pid < 0)
        return -1;
    child_wait(&child, -1);
    close(child.signals);
    if (child_restore_signals(&child, error) < 0)
        return -1;
    return child_finish(&child, exit_status_of(child.wait_status));
}
