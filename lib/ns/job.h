/*
 * nswrap's side of the sandbox: signals and the terminal.
 *
 * The sandbox has a process group of its own. In the caller's, `kill 0` would reach the caller, and
 * a shell inside could not name the group to give the terminal back to. So this does what a shell
 * does for a job: it lends the terminal, and stops and continues along with the command.
 */
#pragma once

#include "base/watch.h"
#include "run/run.h"

struct job {
    /* Its pid is init's. */
    struct child child;
    int line;
    /*
     * Readable while SIGTSTP is pending. It is never read, so that a SIGCONT can still cancel it.
     */
    int stop_requests;
    int terminal;
    /* The end of a socket pair for cordon-history, until init wants that; the caller sets it. */
    int history;
    /* The group inside that has the terminal or wants it back, or 0. */
    pid_t borrower;
    bool lent;
    /* How often the sandbox was continued. A stop from before the last time is over. */
    int continued;

    struct run *run;
    /* init has told how the run ended. */
    bool has_end;
};

/* Before the fork. `far_end` is init's end of the line. */
MUST_CHECK int job_prepare(struct job *job, struct run *run, int *far_end, struct error *error);
/*
 * Attends to `part` too, and sets run->end. Returns when the command and all that it started are
 * gone, and with `await_mounts` their mounts.
 */
void job_run(struct job *job, struct part part, bool await_mounts);
