/*
 * Running a chain on a terminal of its own, so that the user's can be taken from it for a question.
 *
 *     user's terminal --- asker --- new terminal --- leader (guest/leader.h) --- the chain
 *
 * Output that goes into a pipe may reach the user's terminal too, so that passes the asker as well.
 */
#pragma once

#include "base/error.h"

/* `terminal` is /dev/tty. Gives the chain's status, or -1. */
MUST_CHECK int asker_run(int terminal, char *const *command, struct error *error);
