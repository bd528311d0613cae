/*
 * The side of a channel that starts jobs. It takes the agent to be hostile: a frame that is out of
 * turn, or that moves nothing forward, is an error, so a flood of them ends at once.
 *
 * A turn is client_watch, watch_wait, client_step.
 */
#pragma once

#include "base/text.h"
#include "channel/stream.h"

struct job {
    uint16_t id;
    struct text request;
    size_t request_sent;
    bool started;
    struct sender input;
    /* Streams 1 and 2. */
    struct receiver output[2];

    /* Still to be sent, in order. */
    VEC(struct frame) notices;
    /* Signals that the agent has yet to answer. */
    unsigned unanswered;
    /* The owner expects one STOPPED, and it has come. */
    bool may_stop;
    bool stopped;

    bool exited;
    enum ending ending;
    /* The exit status or the signal. */
    int code;
};

struct client {
    struct channel channel;
    /* HELLO has arrived. */
    bool greeted;
    uint16_t last_id;
    VEC(struct job *) jobs;
};

/* Takes the descriptor over. */
void client_open(struct client *client, int fd);
void client_close(struct client *client);

/* Takes over the request and the three descriptors, any of which may be -1. */
struct job *client_start(struct client *client, struct text *request, const int fds[3]);
/* Frees a job. The agent may not speak of it again. */
void client_forget(struct client *client, struct job *job);

void client_watch(struct client *client, struct watch *watch);
MUST_CHECK int client_step(struct client *client, const struct watch *watch, struct error *error);
/* The frame_handler behind client_step. Does no I/O. */
MUST_CHECK int client_take(void *context, const struct frame *frame, struct error *error);

void job_signal(struct job *job, int signal, bool whole_group);
void job_resize(struct job *job, uint32_t size);
/* Closes its descriptors, and drops what is to come. Its input just stops, with no end. */
void job_abandon(struct job *job);
/* Whether the ending and all the output have arrived. */
bool job_complete(const struct job *job);
/* Whether all the output that has arrived is written. */
bool job_flushed(const struct job *job);
