/* One call of a guest's export, in an instance that shares nothing with the one before. */
#pragma once

#include "wasi/exports.h"
#include "wasi/watchdog.h"
#include "wasi/world.h"

/* What all instances have in common. The caller sets the first four. */
struct launcher {
    struct guest *guest;
    const struct world *world;
    struct watchdog *watchdog;
    /* The process ends after one instance, which then need not be cleared away. */
    bool once;

    struct export export;
    /* It is not the command's entry point, so its result is printed. */
    bool invoked;
    wasmtime_instance_pre_t *linked_module;
    wasmtime_component_linker_t *component_linker;
};

/* `function` is as for export_find. */
MUST_CHECK int launcher_link(struct launcher *launcher, const char *function,
                             struct ending *ending);
/* -1 means that no other instance could start either. */
int instance_run(const struct launcher *launcher, const struct strlist *argv,
                 const struct wave_arguments *arguments, struct ending *ending);
