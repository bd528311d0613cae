/*
 * Bytes that a process leaves for the program that it executes next, and for no other.
 *
 * They are in a sealed memfd whose owner, as in F_SETOWN, is that very process. Only a process that
 * could have run any program in the reader's place can leave it such a descriptor. No variable says
 * where it is: its number is the lowest that the exec would have left free, so the reader meets it
 * before any gap.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

/*
 * Call it after the last fork, and only before executing a program that calls handoff_take. It may
 * close a descriptor that the exec would have closed.
 */
MUST_CHECK int handoff_leave(const struct text *bytes, struct error *error);
/* Appends what was left for this process, if anything, and closes the descriptor. */
MUST_CHECK int handoff_take(struct text *bytes, struct error *error);
