/* cordon-sh: every argument is the shell's, so the options come from the environment. */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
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

/*
 * A sub-make runs its SHELL inside the sandbox, where no second one can be made. The variable alone
 * is not believed: it could have been left in an unconfined environment.
 */
static bool is_inside(const char *policy)
{
    const char *outer = variable(INSIDE);
    AUTO_TEXT struct text init = {0};
    struct error unreadable;
    return outer != NULL && (policy == NULL || str_equal(policy, outer)) &&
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

    struct policy *policy = &launch->invocation.policy;
    AUTO_STRLIST struct strlist list = {0};
    strlist_add_split(&list, names, ':');
    vec_each (name, &list) {
        if (policy_add_flag(policy, KEY_INCLUDE, *name, error) < 0)
            return fail_prefix(error, "CORDON_POLICY");
    }
    const char *workspace = variable("CORDON_WORKSPACE");
    if (workspace != NULL && policy_add_flag(policy, KEY_WORKSPACE, workspace, error) < 0)
        return -1;
    if (asks_for_vm(policy))
        return 1;
    AUTO_FREE char *mark = str_format(INSIDE "=%s", names ? names : "default");
    if (policy_add_flag(policy, KEY_ROX, (const char *)getauxval(AT_EXECFN), error) < 0 ||
        policy_add_flag(policy, KEY_PASS, "CORDON_SHELL", error) < 0 ||
        policy_add_flag(policy, KEY_SET, mark, error) < 0)
        return -1;
    return 1;
}
