/* --learn: what a run used beyond the default policy, written down as a policy. */
#pragma once

#include "trace/hosts.h"
#include "trace/needs.h"
#include "trace/output.h"

struct learner {
    /* What a run is compared with. The owner loads and resolves it. */
    struct plan plan;
    struct sandbox baseline;
    struct filter filter;
    struct needs needs;
    /* Lines, as the file will have them. */
    struct strlist calls;
    struct strlist hosts;
    /* The hosts that were connected to, and the lines for those that were looked up. */
    struct strlist reached;
    struct table lookups;
    struct output output;
};

/* Before the command starts: refuses a file that could not be written, or is something else. */
MUST_CHECK int learner_open(struct learner *learner, const char *path,
                            output_replaceable *is_policy, struct error *error);
/* Adds to learner->plan the given rules that will be carried over, and bear on paths. */
void learner_add_rules(struct learner *learner, const struct plan *given);
/*
 * Call it once the command's sandbox is known, and before confine. Marks the calls that its filter
 * allows beyond the default.
 */
MUST_CHECK int learner_begin(struct learner *learner, const struct sandbox *given,
                             const struct filter *filter, struct traced_reply *reply,
                             struct error *error);

void learner_note_call(struct learner *learner, pid_t thread, const struct seccomp_data *call);
void learner_note_host(struct learner *learner, const struct gate_event *event);

MUST_CHECK int learner_write(struct learner *learner, struct error *error);
void learner_free(struct learner *learner);
