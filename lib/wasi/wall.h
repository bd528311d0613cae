/*
 * The second wall: what the kernel still denies to a guest that has broken out of Wasmtime.
 *
 * Landlock leaves it the layout's areas, and seccomp only the calls that the runtime makes: no
 * exec, no new process, no socket, no signal to another process.
 */
#pragma once

#include "wasi/jail.h"

/* The process must have one thread. */
MUST_CHECK int wall_raise(const struct jail *jail, struct best_effort *effort, struct error *error);
/* With no files at all, and no descriptor but stderr and `output`. */
MUST_CHECK int wall_raise_for_compiler(int output, struct best_effort *effort, struct error *error);
/*
 * Bounds all that the process allocates from now on, for a guest whose memories may hold `bytes`:
 * its tables, its open resources, and the host's copies of its values.
 */
MUST_CHECK int wall_limit_memory(uint64_t bytes, struct error *error);
