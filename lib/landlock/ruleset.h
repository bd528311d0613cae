/*
 * One Landlock layer. It denies everything that the kernel can judge, apart from what is allowed
 * here.
 *
 *     ruleset_create(&ruleset, false, error);
 *     struct grants grants = {.visitor = ruleset_allow_grant, .context = &ruleset};
 *     grants_resolve(&grants, policy, error);
 *     ruleset_enforce(&ruleset, error);
 */
#pragma once

#include "landlock/abi.h"
#include "policy/grants.h"

struct ruleset {
    int fd;
    int abi;
    struct rights handled;
    /* Log the command's denials through the kernel's audit. */
    bool audit;
};

/* With `leave_network`, TCP and UDP stay as they are. Without Landlock, ruleset->abi is 0. */
MUST_CHECK int ruleset_create(struct ruleset *ruleset, bool leave_network, struct error *error);

/* The context is the ruleset. */
grant_visitor ruleset_allow_grant;
/* Lets /dev/stdin, /dev/stdout or /dev/fd/N open again what `fd` is open on, and no further. */
MUST_CHECK int ruleset_allow_descriptor(struct ruleset *ruleset, int fd, struct error *error);
/* `right` is a NET_ bit. One that the ruleset does not handle is allowed already. */
MUST_CHECK int ruleset_allow_port(struct ruleset *ruleset, uint64_t right, uint64_t port,
                                  struct error *error);

/* Needs no_new_privs. Covers the process's other threads only from ABI_THREADS on. */
MUST_CHECK int ruleset_enforce(struct ruleset *ruleset, struct error *error);
