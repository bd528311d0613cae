/* Running the rest of the command line. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/*
 * Replaces this process with the command, and hands the chain's state on only if that is a program
 * of the toolchain. Returns only on failure, having reported why: 126, 127, or 125.
 */
MUST_CHECK int exec_command(char *const *argv);

/* The two steps of exec_command, for a caller that denies itself system calls in between. */
struct exec {
    char *const *argv;
    /* The toolchain's program that argv names, or NULL. */
    char *tool;
};

/* With `is_last` the chain is over: what follows is the command, whatever its name. */
MUST_CHECK int exec_prepare(struct exec *exec, char *const *argv, bool is_last,
                            struct error *error);
MUST_CHECK int exec_finish(struct exec *exec);

/* Has root's capabilities dropped before the command. The links on the way there keep them. */
void exec_without_privilege(void);

/* The search path to use if the environment has lost its PATH by then. */
void exec_remember_path(void);

/*
 * Makes exec_command, here and in the toolchain's programs that follow, put `key` in the fourth
 * and fifth argument registers of execve. A seccomp filter can then admit that call alone.
 */
void exec_set_key(const uint64_t key[2]);
