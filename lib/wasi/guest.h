/*
 * A module or component, compiled and ready to be instantiated.
 *
 * The compiler reads hostile input and starts threads, so it runs in a child that can open nothing.
 * This process therefore still has one thread when it confines itself, which Landlock needs.
 */
#pragma once

#include "base/effort.h"
#include "wasi/cache.h"
#include "wasi/ending.h"
#include "wasi/memories.h"

/* For each instance; 0 is no limit. */
struct limits {
    uint64_t memory;
    uint64_t fuel;
    uint64_t timeout_ms;
    /* The process outlives an instance whose time is up, so the code must check for that. */
    bool interruptible;
};

/* The caller sets the first two. It lasts as long as the process. */
struct guest {
    const char *path;
    struct limits limits;

    struct memories memories;
    wasm_engine_t *engine;
    /* One of these two. */
    wasmtime_module_t *module;
    wasmtime_component_t *component;
    /* It came from the cache. */
    bool cached;
};

MUST_CHECK int guest_load(struct guest *guest, const struct text *binary, const struct cache *cache,
                          struct best_effort *effort, struct ending *ending);
/* Reads guest->path, and checks that it is WebAssembly. */
MUST_CHECK int guest_read(const struct guest *guest, struct text *binary, struct ending *ending);
