/*
 * Keeps a held sandbox's copy of the workspace in step with the host's, one sync at a time.
 *
 *     before a command    scan the host -> the agent's "update", if there are edits
 *     after it            the agent's "get" -> cordon-changes -> once applied, as before a command
 *     after a failure     the agent's "get" as a probe, to tell the user if changes stay behind
 *
 * Whatever reads or writes the host's files has a process of its own, so a command that is running
 * never waits for another's sync. A sync writes to files alone, so no reader can hold it up.
 */
#pragma once

#include "base/child.h"
#include "channel/client.h"
#include "channel/notifier.h"
#include "hold/order.h"

struct sync_request {
    /* With none of these three, and without `probes`, it only brings the host's edits in. See
     * struct handover. */
    bool apply;
    const struct strlist *keeps;
    const char *changes;
    uint64_t since;
    uint64_t others_since;
    /* Unless the changes get applied, find out whether the copy has any. */
    bool probes;
    /* The sandbox is about to end. */
    bool last;
    /* Its stdout and stderr, or -1 for the holder's. */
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
    /* The holder made it itself, as in replica.h, so the agent must first survey it. */
    bool is_replica;
    /* As in struct tree_source. */
    bool is_plain;
    /* The holder keeps this true while any command runs. */
    bool is_in_use;

    /* The versions of the host's files that the copy has been given. */
    int ledger;
    struct notifier notifier;
    bool surveyed;
    /* The policy's globs for `keep`. */
    struct strlist keeps;

    enum {
        COPY_IDLE,
        COPY_SURVEYING,
        COPY_SCANNING,
        COPY_UPDATING,
        COPY_GETTING,
        COPY_JUDGING,
        COPY_PROBING,
    } phase;
    /* The sync in hand. Its descriptors and globs are duplicates, as the joiner may go. */
    struct sync_request request;
    struct strlist request_keeps;
    pid_t worker;
    struct job *job;
    /* When the agent last moved the job on, as now_ms counts, and how far it had got. */
    uint64_t moved_at;
    uint64_t progress;
    /* The edits or the layer; and the records that go with them. */
    int spool;
    int records;
    /* The agent is yet to be told that its last layer was applied. */
    bool owes_receipt;

    /* Of the latest sync. An empty error has been reported on its stderr. */
    bool applied;
    /* Whether the agent reported changes, the last time that this sync asked. */
    bool has_changes;
    bool failed;
    struct error error;
};

/*
 * Looks at the host's tree, so call it before that is copied. For a copy that exists already it
 * starts from its `ledger` instead, which is otherwise -1. Call copy_close even after a failure.
 */
MUST_CHECK int copy_open(struct copy *copy, int ledger, struct error *error);
/* Takes the records of replica_make, for the survey. */
MUST_CHECK int copy_describe_replica(struct copy *copy, const struct text *records,
                                     struct error *error);
void copy_close(struct copy *copy);

/* Call only when no sync is running. One that cannot start has ended when this returns. */
void copy_begin(struct copy *copy, struct sync_request request);
/* Call it after each turn of the client. SIGCHLD must cause a turn. */
void copy_step(struct copy *copy);
/* Call it when nobody waits for the sync any more. It then starts no further write-back. */
void copy_disown(struct copy *copy);
