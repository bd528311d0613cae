/*
 * Process 1 of the sandbox, which is the keeper of nswrap's run (run/run.h).
 *
 *     nswrap (ns/job.h)             outside, in the caller's process group
 *       `- init                     in the namespaces, leading a process group of its own
 *            `- the command
 *
 * It is also the warden of the guards (ns/warden.h).
 */
#pragma once

#include "gateway/gate.h"
#include "ns/namespaces.h"
#include "ns/warden.h"

struct init {
    /* With its view and holder set. */
    struct warden warden;
    /* With its run and line set. Its command is the child from job_prepare. */
    struct keeper keeper;
    struct identity identity;
    /* The socket that cordon-history answers on, once it is wanted. */
    int history;
    /* Make a network namespace, and bring up its loopback. */
    bool network;
    bool loopback;
    /* Not even the hosts that were denied are named. */
    bool is_quiet;
    /* Or NULL. */
    struct gate *gate;

    /* Between process 1 and the command's process, until the view is ready. */
    int peer;
    /* The latest LINE_CONTINUE's number. */
    int continued;
    /* The sandbox is stopped until it gets the terminal. */
    bool awaits_terminal;
    bool is_gate_open;
};

/* Returns only in the process that is to execute the command, while the view is being built. */
MUST_CHECK int init_run(struct init *init, struct error *error);
/* That process calls this before it touches any file. */
MUST_CHECK int init_await_view(const struct init *init, struct error *error);
