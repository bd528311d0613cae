/*
 * Which of the host's files a guest gets copies of: the workspace, and the paths that the user's
 * own `ro` and `rox` name. The built-in profiles describe this machine, which the image replaces.
 */
#pragma once

#include "policy/grants.h"
#include "policy/guard.h"
#include "vm/spec.h"

struct shares {
    /* Real, or NULL. The policy owns it. */
    const char *workspace;
    /* Parents first, and none within another or the workspace. */
    struct strlist read_only;
    /* Its steps are the symbolic links that lead to those from the paths as they were written. */
    struct grants grants;
    struct guards guards;
    /* The VM's own files, which stay out of it even when they lie in the workspace. */
    struct strlist own;
};

/* `wants_workspace` makes it the working directory where the policy names none. */
MUST_CHECK int shares_resolve(struct shares *shares, struct policy *policy,
                              const struct vm_spec *spec, bool wants_workspace,
                              struct error *error);
void shares_free(struct shares *shares);

/* Whether a path lies in one of the trees. */
bool shares_hold(const struct shares *shares, const char *path);
/* Writes one of the paths to `fd` as a tree, without what is hidden. */
MUST_CHECK int shares_pack(const struct shares *shares, const char *path, int fd,
                           struct error *error);
