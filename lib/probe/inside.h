/* The half of boxprobe that runs under the wrapper. */
#pragma once

#include "probe/catalogue.h"

/* The option with which boxprobe becomes it. */
#define INSIDE_OPTION "inside"

/* Makes each attempt, and prints a line for it. */
MUST_CHECK int inside_main(const struct catalogue *catalogue, struct error *error);
/* An attempt's result from that output, among whatever the wrapper added; or -1. */
int inside_result(const char *output, const struct entry *entry);
