#include "policy/registry.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/strlist.h"

int registry_profile_make(const char *name, struct error *error)
{
    AUTO_FREE char *egressctl = chain_find("egressctl", error);
    if (egressctl == NULL)
        return fail_prefix(error, "cannot make the profile %s", name);
    AUTO_STRLIST struct strlist argv = {0};
    strlist_add(&argv, egressctl);
    strlist_add(&argv, "profile");
    strlist_add(&argv, name);

    /* stdin and stdout are the command's. */
    posix_spawn_file_actions_t actions;
    pid_t pid;
    int status = -1;
    posix_spawn_file_actions_init(&actions);
    if (posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO) == 0 &&
        posix_spawn(&pid, egressctl, &actions, NULL, argv.items, environ) == 0)
        waitpid(pid, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    if (status != 0)
        return fail(error, "cannot make the profile %s: 'egressctl profile %s' failed", name, name);
    return 0;
}
