/*
 * One Landlock layer. It denies everything that the kernel can judge, apart from what is allowed
 * here.
 */
#pragma once

#include "confine/landlock.h"
#include "plan/grants.h"

struct ruleset {
    int fd;
    int abi;
    struct rights handled;
    /* Log the command's denials through the kernel's audit. */
    bool audit;
};

/* The rights in `left` stay as they are. Without Landlock, ruleset->abi is 0. */
MUST_CHECK int ruleset_create(struct ruleset *ruleset, struct rights left, struct error *error);

/* The context is the ruleset, and `fd` is open on the grant's file. */
MUST_CHECK int ruleset_allow_grant(void *context, const struct grant *grant, int fd,
                                   struct error *error);
/* Lets /dev/stdin, /dev/stdout or /dev/fd/N open again what `fd` is open on, and no further. */
MUST_CHECK int ruleset_allow_descriptor(struct ruleset *ruleset, int fd, struct error *error);
/* `right` is a NET_ bit. One that the ruleset does not handle is allowed already. */
MUST_CHECK int ruleset_allow_port(struct ruleset *ruleset, uint64_t right, uint64_t port,
                                  struct error *error);

/* Needs no_new_privs. Covers the process's other threads only from ABI_THREADS on. */
MUST_CHECK int ruleset_enforce(struct ruleset *ruleset, struct error *error);
