/*
 * The guest's linear memories, which Wasmtime asks the host for.
 *
 * Its own limiter judges each memory alone, and does not tell when it has refused. This counts them
 * all, the garbage collector's heap included. It also wipes and reuses them, which is quicker than
 * a new mapping and its page faults.
 */
#pragma once

#include <wasmtime.h>

#include "base/memory.h"

/* All zeroes, with the limit set. */
struct memories {
    uint64_t limit;
    uint64_t used;
    /* The limit has stopped a memory from being made or from growing. */
    bool refused;
    VEC(struct slot *) idle;
};

/* `memories` must outlive the engine. */
void memories_configure(struct memories *memories, wasm_config_t *config);
