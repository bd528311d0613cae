/* nswrap's copy of the workspace: an overlay, whose changes are saved or applied at the end. */
#pragma once

#include "base/dirs.h"
#include "changes/handover.h"
#include "ns/view.h"
#include "run/run.h"

/* All zeroes is none. */
struct overlay {
    /* Where to save the changes, or NULL. */
    const char *changes;
    struct run_directory layers;
    struct baseline baseline;
};

/* For a view whose plan has a copy, and whose guards are open. */
MUST_CHECK int overlay_prepare(struct overlay *overlay, struct view *view, struct error *error);
/* With the mounts gone. `limits` is NOTE_LIMITS_LINE, or -1. A failure goes into run->end. */
void overlay_write_back(struct overlay *overlay, const struct plan *plan, struct run *run,
                        int limits, const struct child *signals);
void overlay_remove(struct overlay *overlay);
/* Removes what killed runs have left. */
void overlays_sweep(void);
