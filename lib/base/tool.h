/* Running another program of the toolchain to its end. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

/*
 * The first word is the program's bare name. `input` becomes its stdin, unless it is -1. Returns
 * its exit status, and it has said why if that is not 0; or -1.
 */
MUST_CHECK int tool_run(const struct strlist *words, int input, struct error *error);
