/*
 * How a holder of the process tier confines itself, since it reads frames from the sandbox. Its
 * chain must have started, and no command may have run.
 */
#pragma once

#include "hold/holder.h"

MUST_CHECK int holder_confine(const struct holder *holder, struct best_effort *effort,
                              struct error *error);
