/*
 * Writes a plan back, whole or not at all. First every new file is made in a stage, a directory out
 * of sight, which may fail or be stopped at no cost. Then the steps of a journal put them in place.
 */
#pragma once

#include <signal.h>

#include "changes/host.h"
#include "changes/journal.h"

struct application {
    struct change_tree *tree;
    const struct workspace *workspace;
    const struct record *record;
    /* Holds the files' data. */
    int layer;
    /* Stops the first phase when it is not 0. */
    const volatile sig_atomic_t *interrupted;
    /* As in struct transaction. */
    bool may_finish;

    int stage;
    size_t serial;
    /* The file system can exchange two files. */
    bool can_swap;
};

/* In stage.c. Afterwards the caller closes job->stage, and has the record remove it. */
MUST_CHECK int stage_changes(struct application *job, struct error *error);
/* In commit.c. A path that has changed since the plan is marked as a conflict. */
enum journal_end commit_changes(struct application *job, struct error *error);
/* In times.c: after the commit, gives directories their modification times, as far as it may. */
void times_apply(const struct application *job);
/* In restat.c: after the commit too. */
void indexes_restat(const struct application *job);
/* In superseded.c: before the commit, keeps the host's versions that the plan wants saved. */
MUST_CHECK int superseded_save(const struct application *job, struct record *record,
                               struct error *error);
