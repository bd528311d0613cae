/*
 * Carries out a call that aims at a guarded path, on a stand-in.
 *
 * Left to the kernel, such a call could land on the host's file just as the host lifts its cover,
 * or on the read-only mount that an older descriptor still refers to.
 */
#pragma once

#include "ns/warden.h"

/* Each function gives 0, an errno, or one of these. */
enum {
    LET_THROUGH = -1,
    ANSWERED = -2,
};

/* For a path at or below a cover. */
int answer_covered(struct warden *warden, struct cover *cover, const struct write_call *call);
/* For a protected path that does not exist. */
int answer_missing(struct warden *warden, const struct write_call *call);
/* For git's lock on a protected file, and for the rename that puts it in the file's place. */
int answer_lock(struct warden *warden, const struct write_call *call);
int answer_commit(struct warden *warden, struct cover *lock, const struct write_call *call);
