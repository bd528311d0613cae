/* cordon-sh: every argument is the shell's, so the options come from the environment. */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "launch.h"

/* Holds the policy of the cordon-sh that this process runs under. */
#define INSIDE "CORDON_SH_INSIDE"

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

const char *shell_path(void)
{
    const char *shell = variable("CORDON_SHELL");
    return shell ? shell : "/bin/sh";
}

const char *shell_for_terminal(void)
{
    const char *shell = variable("SHELL");
    const bool is_usable = shell && !variable("CORDON_SHELL") && !strstr(shell, "cordon-sh");
    return is_usable ? shell : shell_path();
}

/*
 * A sub-make runs its SHELL inside the sandbox, where no second one can be made. The variable alone
 * is not believed: it could have been left in an unconfined environment.
 */
static bool is_inside(const char *names)
{
    const char *outer = variable(INSIDE);
    AUTO_TEXT struct text init = {0};
    struct error unreadable;
    return outer != NULL && (names == NULL || str_equal(names, outer)) &&
           prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER &&
           file_read(AT_FDCWD, "/proc/1/comm", 64, &init, &unreadable) == 0 &&
           str_equal(init.data, "nswrap\n");
}

int shell_launch(struct launch *launch, char **arguments, struct error *error)
{
    strlist_add(&launch->command, shell_path());
    strlist_add_all(&launch->command, arguments);
    const char *names = variable("CORDON_POLICY");
    if (is_inside(names))
        return 0;

    struct plan *plan = &launch->plan;
    AUTO_STRLIST struct strlist list = {0};
    strlist_add_split(&list, names, ':');
    vec_each (name, &list) {
        if (policy_add_flag(plan, KEY_INCLUDE, *name, error) < 0)
            return fail_prefix(error, "CORDON_POLICY");
    }
    const char *workspace = variable("CORDON_WORKSPACE");
    if (workspace != NULL && policy_add_flag(plan, KEY_WORKSPACE, workspace, error) < 0)
        return -1;
    if (asks_for_vm(plan))
        return 1;
    AUTO_FREE char *mark = str_format(INSIDE "=%s", names ? names : "default");
    launch->shell = (const char *)getauxval(AT_EXECFN);
    if (policy_add_flag(plan, KEY_PASS, "CORDON_SHELL", error) < 0 ||
        policy_add_flag(plan, KEY_SET, mark, error) < 0)
        return -1;
    return 1;
}
