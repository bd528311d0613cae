/*
 * Writes a plan back in two phases. The first makes every new file in a stage, a directory out of
 * sight, and may fail or be stopped at no cost. The second only renames, and makes directories.
 */
#pragma once

#include <signal.h>

#include "changes/host.h"
#include "changes/record.h"

struct application {
    struct change_tree *tree;
    const struct workspace *workspace;
    const struct record *record;
    /* Holds the files' data. */
    int layer;
    /* Stops the first phase when it is not 0. */
    const volatile sig_atomic_t *interrupted;

    int stage;
    size_t serial;
};

/* In stage.c. Afterwards the caller closes job->stage, and has the record remove it. */
MUST_CHECK int stage_changes(struct application *job, struct error *error);
/* In commit.c. A path that has changed since the plan is left alone, and marked as a conflict. */
MUST_CHECK int commit_changes(struct application *job, struct error *error);

struct stage_name {
    char text[24];
};

struct stage_name stage_name(size_t serial);
