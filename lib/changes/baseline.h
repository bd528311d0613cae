/* The versions of the workspace's files that a copy is made from, by which conflicts are found. */
#pragma once

#include "guard/guard.h"

/* All zeroes is none. */
struct baseline {
    /* A ledger, once `surveyor` has ended. */
    int fd;
    pid_t surveyor;
    uint64_t since;
};

/* Call it before the workspace is copied. */
MUST_CHECK int baseline_take(struct baseline *baseline, const char *workspace, struct error *error);
/*
 * The same before an overlay is mounted. In a large tree it returns early, and a child goes on
 * looking while the command runs. A file that the host changes before the child has reached it
 * counts as one that the command never saw.
 */
MUST_CHECK int baseline_start(struct baseline *baseline, const char *workspace,
                              const struct guards *guards, struct error *error);
/* Returns when the ledger is whole. */
void baseline_await(struct baseline *baseline);
void baseline_close(struct baseline *baseline);
