/* From what a traced command did, and what the gate says of it, to denials and a learner. */
#pragma once

#include "trace/causes.h"
#include "trace/denials.h"
#include "trace/learn.h"
#include "trace/tracer.h"

/* All zeroes but the policy, and the learner if there is one. */
struct observer {
    struct plan *plan;
    struct learner *learner;
    /* Whether there will be a list, for which `causes` is filled in. */
    bool seeks_causes;
    struct causes causes;
    struct denials denials;

    struct tracer tracer;
    bool attached;
    struct sandbox sandbox;
    /* For each port of the loopback, once it was tried: whether only the host serves it. */
    struct table ports;
};

/*
 * Call when the other end of scwrap's --tracer is readable; it must ask for senders. Attaches and
 * confines this process, unless the chain ended before scwrap.
 */
MUST_CHECK int observer_attach(struct observer *observer, int socket, struct error *error);
/* Takes one of the chain's events. */
void observer_hear(struct observer *observer, const char *line);
/* What --trace ends with: the likeliest causes first. Safe to print. */
void observer_list(const struct observer *observer, bool failed, struct text *out);
void observer_free(struct observer *observer);
