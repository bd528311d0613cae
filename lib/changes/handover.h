/*
 * What a program with a copy of the workspace does about its changes, whether that is an overlay, a
 * held replica or a VM's: it takes a baseline before the command, and runs cordon-changes after it.
 */
#pragma once

#include "base/child.h"
#include "changes/baseline.h"
#include "plan/plan.h"

/*
 * Fails now if cordon-changes is missing or `changes` cannot be written, before work is at stake.
 */
MUST_CHECK int handover_check(const char *changes, struct error *error);
/* For a run in direct mode: refuses the flags that only work on a copy. */
MUST_CHECK int handover_check_direct(const struct plan *plan, const char *changes,
                                     struct error *error);
/*
 * Call it before any run. A write-back that was killed in the plan's project is finished or undone,
 * and the user is told of changes that a killed run has kept.
 */
void handover_recover(const struct plan *plan);
/* Only the finishing or undoing. It fails if the workspace stays half changed. */
MUST_CHECK int handover_settle(const struct plan *plan, struct error *error);

struct handover {
    const struct plan *plan;
    const char *workspace;
    /* The sandbox's own files, which no change may touch; or NULL. */
    const struct strlist *own;
    /* The changes: an overlay's upper directory, or if that is NULL a file with a layer. */
    const char *upper;
    int layer;
    /* Where to save them, or NULL. */
    const char *changes;
    /* Whether to apply them all. What these globs match is applied in any case; it may be NULL. */
    bool apply;
    const struct strlist *keeps;
    /* Set by handover_drop. */
    bool has_failed;
    struct baseline *baseline;
    /* For a holder, or 0: see struct workspace, and changes/receipt.h. */
    uint64_t others_since;
    int receipt;
};

/* cordon-changes starts with these blocked, and takes them over. The list ends in 0. */
extern const int handover_stop_signals[];

/* Whether there is anything to do. */
bool handover_is_wanted(const struct handover *handover);
/*
 * Gives the status of cordon-changes, which has said why if that is not 0. With 0 or 125 the
 * changes are applied or somewhere safe. `signals` is what has taken over this process's, or NULL.
 */
int handover_run(const struct handover *handover, const struct child *signals);
/* For a command that has failed in apply mode: only `keeps` are applied, and the user is told. */
void handover_drop(struct handover *handover);
/* The line that tells so. `rest` ends it. */
void handover_tell_dropped(const char *changes, const char *rest);
