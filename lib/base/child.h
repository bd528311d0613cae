/*
 * Being the parent of a command, for programs that stay.
 *
 * The child remains in the caller's process group, so the terminal's signals reach it directly and
 * job control works. Other signals sent to the parent are forwarded, and the child is killed when
 * the parent dies. Signals arrive through a descriptor, which fits into any poll loop.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/events.h"
#include "base/relay.h"

struct child {
    pid_t pid;
    /* A signalfd: call child_step when it is readable. */
    int signals;
    bool ended;
    /* Once ended: as from wait4(2). */
    int wait_status;
    struct rusage usage;
    /* The terminal sent the parent SIGINT. */
    bool interrupted;

    pid_t parent;
    /* See child_expect_repeats; or -1. */
    int repeater;
    sigset_t caller_mask;
    bool caller_ignored_sigchld;
};

/* Returns 0 in the child, its pid in the parent, or -1. */
MUST_CHECK pid_t child_fork(struct child *child, struct error *error);

/* The steps of child_fork around the fork, for callers that clone, or have no child process. */
MUST_CHECK int child_prepare(struct child *child, struct error *error);
MUST_CHECK int child_enter(const struct child *child, struct error *error);
/*
 * A link whose command has a process group of its own repeats the terminal's signals to the
 * caller's group. It announces that, so that the links before it, which expect it, do not send them
 * back.
 */
MUST_CHECK int child_expect_repeats(struct child *child, struct error *error);
void child_announce_repeats(void);
/* The part of child_enter that gives the caller's signal mask and dispositions back. */
MUST_CHECK int child_restore_signals(const struct child *child, struct error *error);

/* Handles pending signals without blocking, and reaps orphans too. Returns child->ended. */
bool child_step(struct child *child);
/* What child_step does with one signal. The context is the child. */
relay_deliver child_deliver;
/* Steps until the child ends or `timeout_ms` has passed; -1 is for ever. Returns child->ended. */
bool child_wait(struct child *child, int timeout_ms);

/* Stops this process with a job control signal that it blocks, and returns when it is continued. */
void stop_self(int signal);

/* The status as a shell gives it: 128+N for signal N. */
int exit_status_of(int wait_status);
enum outcome outcome_of(int wait_status);
/*
 * Returns `status` for main. But if Ctrl-C ended the command, this dies of SIGINT too, because
 * only then does a calling shell abandon its script.
 */
int child_finish(const struct child *child, int status);
