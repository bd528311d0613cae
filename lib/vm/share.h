/*
 * Which of the host's files a guest gets copies of: the workspace, and the grants of its plan.
 */
#pragma once

#include "guard/guard.h"
#include "plan/grants.h"
#include "vm/spec.h"

struct shares {
    /* Real, or NULL. The plan owns it. */
    const char *workspace;
    /* Where the guest has a workspace: that one, or without one a fork's; or NULL. */
    const char *in_guest;
    /* If the guest has that from a fork, a copy of the fork's ledger. Otherwise -1. */
    int ledger;
    /* Those to be copied. Parents first, and none within another or the workspace. */
    struct strlist read_only;
    /* Its steps are the symbolic links that lead to those from the paths as they were written. */
    const struct grants *grants;
    struct guards guards;
    /* The VM's own files, which stay out of it even when they lie in the workspace. */
    struct strlist own;
};

#define SHARES_NONE ((struct shares){.ledger = -1})

MUST_CHECK int shares_open(struct shares *shares, struct plan *plan, const struct vm_spec *spec,
                           struct error *error);
void shares_free(struct shares *shares);

/* Whether a path lies in one of the trees. */
bool shares_hold(const struct shares *shares, const char *path);
/* Writes one of the paths to `fd` as a tree, without what is hidden. */
MUST_CHECK int shares_pack(const struct shares *shares, const char *path, bool is_plain, int fd,
                           struct error *error);
