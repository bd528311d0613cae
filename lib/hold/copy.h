/*
 * Keeps a held sandbox's copy of the workspace in step with the host's, one errand at a time.
 *
 *     before a command    scan the host -> the agent's "update", if there are edits
 *     after it            the agent's "get" -> cordon-changes -> once applied, as before a command
 *
 * Whatever reads or writes the host's files has a process of its own, so commands never wait for
 * another's errand once they run.
 */
#pragma once

#include "base/child.h"
#include "channel/client.h"
#include "hold/order.h"

struct errand {
    /* With neither of these, it only brings the host's edits in. */
    bool apply;
    const char *changes;
    /* The sandbox is about to end. */
    bool last;
    /* The stdout and stderr of whoever it is for, or -1. */
    int output;
    int errors;
};

struct copy {
    /* The owner sets these. */
    const struct terms *terms;
    /* Paths that stay out of the sandbox though no rule hides them, or NULL. */
    const struct strlist *own;
    /* The most bytes that a layer may have. */
    uint64_t limit;
    struct client *client;
    const struct child *signals;
    /* As in replica.h: the agent has not seen it being made, and it gets only what a command could
     * read. */
    bool is_replica;

    /* Of the host's tree, as the sandbox has it; and from when a change to that is a conflict. */
    int ledger;
    uint64_t since;
    bool surveyed;

    enum {
        COPY_IDLE,
        COPY_SURVEYING,
        COPY_SCANNING,
        COPY_UPDATING,
        COPY_GETTING,
        COPY_JUDGING
    } phase;
    /* With its own copies of the path and the descriptors. */
    struct errand errand;
    pid_t worker;
    struct job *job;
    int spool;
    /* The next ledger, or the receipt of cordon-changes. */
    int record;
    uint64_t next_since;
    /* The agent is yet to be told that its last layer was applied. */
    bool applied;

    /* Of the latest errand. An empty error has been reported on the errand's stderr. */
    bool failed;
    struct error error;
};

/* Looks at the host's tree. Call it before that is copied, and copy_close even after a failure. */
MUST_CHECK int copy_open(struct copy *copy, struct error *error);
void copy_close(struct copy *copy);

/* The copy must be idle. It may be so again at once. */
void copy_begin(struct copy *copy, struct errand errand);
/* Call it after each turn of the client. SIGCHLD must cause a turn. */
void copy_step(struct copy *copy);
/* Nobody waits for the errand any more: changes that are not on their way out stay. */
void copy_disown(struct copy *copy);
