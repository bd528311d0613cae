/* For a program that has a layer from a sandbox, and runs cordon-changes on it. */
#pragma once

#include "policy/policy.h"

/* Whether that could work: better to know now than when the work would be lost. */
MUST_CHECK int handover_check(const char *changes, struct error *error);

struct handover {
    const struct policy *policy;
    const char *workspace;
    /* The sandbox's own files, which no change may touch; or NULL. */
    const struct strlist *own;
    uint64_t since;
    /* Where to save the changes, or NULL. */
    const char *changes;
    bool apply;
};

/* The command line, which takes the layer on its stdin. */
void handover_words(const struct handover *handover, struct strlist *words);
