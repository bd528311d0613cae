/* Entering new namespaces as an ordinary user. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/effort.h"
#include "base/error.h"

struct identity {
    uid_t user;
    gid_t group;
    /* They are mapped to 0, and not to themselves. */
    bool as_root;
};

/*
 * Like fork, into new user, mount, PID, IPC and UTS namespaces. The
 * child has every capability there. An error names the cure.
 */
MUST_CHECK pid_t namespaces_fork(struct error *error);
/* In the child: takes on the ids that it had outside. */
MUST_CHECK int namespaces_map(struct identity identity, struct error *error);
MUST_CHECK int namespaces_make_network(bool loopback, struct error *error);
MUST_CHECK int namespaces_join_network(pid_t pid, struct error *error);
MUST_CHECK int namespaces_mount_proc(const char *target, struct error *error);

/* Tries all of that in a process that then ends. */
MUST_CHECK int namespaces_probe(struct error *error);
/* Whether nswrap will make them: it goes on without only if it must, and is excused. */
bool namespaces_are_expected(const struct best_effort *effort);
/* Adds to an error why this system may be withholding user namespaces, and how to get them. */
void namespaces_advise(struct error *error);
