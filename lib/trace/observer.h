/* From what a traced command did, and what the gate says of it, to denials and a lesson. */
#pragma once

#include "trace/denials.h"
#include "trace/lesson.h"
#include "trace/tracer.h"

/* All zeroes but the policy, and the lesson if there is one. */
struct observer {
    struct policy *policy;
    struct lesson *lesson;
    struct denials denials;

    struct tracer tracer;
    bool attached;
    struct sandbox sandbox;
    /* For each port of the loopback, once it was tried: whether only the host serves it. */
    struct table ports;
};

/* Makes the two ends of the socket that `scwrap --tracer` needs. */
MUST_CHECK int observer_socket(int ends[2], struct error *error);
/* Call when the first end is readable. Attaches, unless the chain ended before scwrap. */
MUST_CHECK int observer_attach(struct observer *observer, int socket, struct error *error);
/* Takes one of the chain's events. */
void observer_hear(struct observer *observer, const char *line);
void observer_free(struct observer *observer);
