/*
 * Makes writing back a transaction. Its steps are in the record before the first is taken, and stay
 * there until all are taken or all are undone. Hold the workspace's lock for any of this.
 */
#pragma once

#include "changes/record.h"
#include "changes/step.h"

enum journal_end {
    JOURNAL_DONE,
    /* The workspace is as it was: because of a conflict at a step, or of the error. */
    JOURNAL_CONFLICT,
    JOURNAL_UNDONE,
    /* It is neither. The error says why, and the next run tries again. */
    JOURNAL_STUCK,
};

struct transaction {
    const struct record *record;
    /* Its real path. */
    const char *workspace;
    struct stepper *stepper;
    const apply_steps *steps;
    /* After a kill it may be finished, since nothing else was left to do. If not, it is undone. */
    bool may_finish;
    /* The step of a conflict. */
    const struct apply_step *obstacle;
};

enum journal_end journal_run(struct transaction *transaction, struct error *error);
/*
 * Finishes or undoes what killed runs left in the workspace, and says which. A journal in `own` is
 * undone, since its changes are about to be applied anew. Fails if the workspace stays half
 * changed.
 */
MUST_CHECK int journals_recover(const char *workspace, const struct record *own,
                                struct error *error);
