/* One joiner, from its connection to the end of its command, as the holder sees it. */
#pragma once

#include "hold/holder.h"

enum visit_phase {
    VISIT_ORDERING,
    /* These two wait for an errand of the copy. */
    VISIT_PREPARING,
    VISIT_COLLECTING,
    VISIT_RUNNING,
    /* It has asked the holder to end. */
    VISIT_STOPPING,
    VISIT_OVER,
};

struct visit {
    uint64_t number;
    pid_t pid;
    /* -1 once the joiner has gone, or has had its answer. */
    int fd;
    enum visit_phase phase;
    struct text order;
    int streams[3];
    struct admission admission;
    struct job *job;

    /* On the clock of now_ms; UINT64_MAX is never. */
    uint64_t time_limit;
    uint64_t kill_at;
    uint64_t give_up_at;
    bool timed_out;
    /* The latest one that the joiner passed on, and when it is to stop waiting for the reader. */
    int last_signal;
    uint64_t leave_at;

    enum outcome outcome;
    int status;
    /* For the joiner to report. */
    struct text lines;
};

/* Takes the connection over. */
struct visit *visit_open(struct holder *holder, int fd);
void visit_free(struct visit *visit);
/* Before the client's step: takes what the joiner has said. */
void visit_listen(struct holder *holder, struct visit *visit);
/* After it. Fails if the agent is deaf. */
MUST_CHECK int visit_step(struct holder *holder, struct visit *visit, struct error *error);
uint64_t visit_deadline(const struct visit *visit);

struct errand visit_errand(const struct visit *visit);
/* The copy has done it. */
void visit_served(struct holder *holder, struct visit *visit);

/* Kills the command if it runs, and answers the joiner. `why` may be NULL. */
void visit_dismiss(struct holder *holder, struct visit *visit, enum outcome outcome, int status,
                   const char *why);
