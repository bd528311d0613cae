/* --hold for a microVM: what takes the place of its one command. */
#pragma once

#include "hold/holder.h"
#include "vm/steps.h"

/* Puts the shares into a guest that is set up, and serves joiners until the holder ends. */
MUST_CHECK int held_serve(struct holder *holder, struct session *session, struct plan *plan,
                          const struct shares *shares, const struct command *command,
                          struct error *error);
