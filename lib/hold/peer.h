/* A peer is the holder's record of one joiner, from its connection to the end of its command. */
#pragma once

#include "base/deadline.h"
#include "hold/holder.h"

enum peer_phase {
    PEER_ORDERING,
    /* These two wait for a sync of the copy. */
    PEER_PREPARING,
    PEER_COLLECTING,
    PEER_RUNNING,
    /* It has asked for a snapshot, and waits until the sandbox is idle. */
    PEER_SAVING,
    /* It has asked the holder to end. */
    PEER_STOPPING,
    PEER_OVER,
};

struct peer {
    uint64_t number;
    pid_t pid;
    /* -1 once the joiner has gone, or has had its answer. */
    int fd;
    enum peer_phase phase;
    struct text order;
    int streams[3];
    struct accepted_order accepted;
    struct job *job;
    /* With a copy: files for what its syncs say and for the layer that they save, or -1. */
    int messages;
    int layer;
    /* The holder's globs for `keep`, and the joiner's. */
    struct strlist keeps;
    /* When the command began, by the time of day in nanoseconds. */
    uint64_t since;

    struct deadline time_limit;
    /* When to stop waiting for the agent, and for the reader of the output: by now_ms, or 0. */
    uint64_t give_up_at;
    uint64_t leave_at;
    /* The latest one that the joiner passed on. */
    int last_signal;
    /* Its changes were to be applied, but the command failed. */
    bool has_failed;

    enum outcome outcome;
    int status;
    /* For the joiner to report. */
    struct text lines;
};

/* Takes the connection over. */
struct peer *peer_open(struct holder *holder, int fd);
void peer_free(struct peer *peer);
/* Before the client's step: takes what the joiner has said. */
void peer_listen(struct holder *holder, struct peer *peer);
/* After the client's step. Fails if the agent does not answer. */
MUST_CHECK int peer_step(struct holder *holder, struct peer *peer, struct error *error);
void peer_watch(const struct peer *peer, struct watch *watch);

struct sync_request peer_sync_request(const struct peer *peer);
/* Call it when the sync of that request has ended. */
void peer_served(struct holder *holder, struct peer *peer);

/* Kills the command if it runs, and answers the joiner. `why` may be NULL. */
void peer_dismiss(struct holder *holder, struct peer *peer, enum outcome outcome, int status,
                  const char *why);
