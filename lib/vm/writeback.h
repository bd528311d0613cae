/*
 * A child that is forked before its parent confines itself, to run cordon-changes later. Unlike a
 * deputy it is passed signals, which cordon-changes must get. Its parent supplies the layer, and
 * can ask for less than the plan does, but never for more.
 */
#pragma once

#include "changes/handover.h"
#include "vm/session.h"

/* All zeroes is none. */
struct writeback {
    pid_t pid;
    int line;
};

/* `handover->layer` is open, and may be filled later. `limits` is NOTE_LIMITS_LINE, or -1. */
MUST_CHECK int writeback_start(struct writeback *writeback, const struct handover *handover,
                               const struct session *session, int limits, struct error *error);
/* Call it after session_close. Gives what handover_run gave, or -1. */
MUST_CHECK int writeback_run(struct writeback *writeback, const struct handover *handover,
                             struct error *error);
void writeback_close(struct writeback *writeback);
