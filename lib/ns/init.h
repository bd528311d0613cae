/*
 * Process 1 of the sandbox.
 *
 *     nswrap (ns/job.h)             outside, in the caller's process group
 *       `- init                     in the namespaces, leading a process group of its own
 *            `- the command
 *
 * When the command ends, or the line to nswrap does because that was killed, init kills everything
 * else and sets aside what the command planted.
 */
#pragma once

#include "base/child.h"
#include "ns/namespaces.h"
#include "ns/view.h"

/* What goes over the line. */
struct message {
    enum {
        /* To init: send the command signal `value`. */
        MESSAGE_SIGNAL,
        /* Stop the sandbox's group, or continue it for time number `value`. */
        MESSAGE_SUSPEND,
        MESSAGE_CONTINUE,
        /* From init: the terminal sent the sandbox's group signal `value`. */
        MESSAGE_KEY,
        /* The sandbox used the terminal from the background, and got signal `value`. */
        MESSAGE_WANTS_TERMINAL,
        /* The command stopped, after MESSAGE_CONTINUE number `value`. */
        MESSAGE_STOPPED,
        /* The command ended, with wait status `value`, and nothing went wrong. */
        MESSAGE_ENDED,
    } kind;
    int value;
};

void line_send(int line, struct message message);

struct init {
    struct view *view;
    struct identity identity;
    /* After job_prepare; its pid becomes the command's. */
    struct child *child;
    int line;
    /* The latest MESSAGE_CONTINUE's number. */
    int continued;
    /* The sandbox is stopped until it gets the terminal. */
    bool awaits_terminal;
    /* Make a network namespace, and bring up its loopback. */
    bool network;
    bool loopback;
};

/* Returns -1 with everything killed, 0 in init when it is over, or 1 in the process to exec from.
 */
MUST_CHECK int init_run(struct init *init, struct error *error);
