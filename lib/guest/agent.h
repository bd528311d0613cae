/*
 * The side of a channel that does the jobs, each in a process of its own. It needs no privilege:
 * whatever does is behind `struct machine`.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "base/watch.h"
#include "channel/notifier.h"

struct machine {
    /* Takes a setup request. NULL where there is nothing to set up. */
    int (*setup)(const struct text *request, struct error *error);
    /* The directory from which trees are mounted in their places, or -1 to make them in place. */
    int stage;
    /* The agent is process 1, and so may end all the others. */
    bool is_init;
    /* Unnamed files: the workspace's ledger as the host knows it, and the records of the last
     * layer. */
    int ledger;
    int proposals;
    struct notifier notifier;
    /* Gives a new channel when the last has closed, or -1. Without it, the agent ends then. */
    int (*reconnect)(struct error *error);
    /* Something else for the agent's loop to attend to. */
    struct part extra;
    /* There is no image: the agent is confined on the host, and commands inherit what it has. */
    bool is_process;
};

/*
 * Sends HELLO on `fd`, which it takes over, and serves the client until that has gone; likewise on
 * each new channel. It reaps every child of the process, and leaves SIGCHLD and SIGPIPE blocked.
 */
MUST_CHECK int agent_serve(int fd, const struct machine *machine, struct error *error);
