/* Running the rest of the command line. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/*
 * Replaces this process with the command, and hands the chain's state on only if that is a program
 * of the toolchain. Returns only on failure, having reported why: 126, 127, or 125.
 */
MUST_CHECK int exec_command(char *const *argv);

/* The search path to use if the environment has lost its PATH by then. */
void exec_remember_path(void);

/*
 * Makes exec_command, here and in the toolchain's programs that follow, put `key` in the fourth
 * and fifth argument registers of execve. A seccomp filter can then admit that call alone.
 */
void exec_set_key(const uint64_t key[2]);
