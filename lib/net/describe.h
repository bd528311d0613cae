/* What `cordon --doctor` says about the network tier. It needs lib/base alone. */
#pragma once

#include "base/text.h"

/* Adds a line, without its newline. Returns whether `egressctl run` works here. */
bool net_describe(struct text *line);
