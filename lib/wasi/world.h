/* What an instance is given through WASI: arguments, variables, directories and stdio. */
#pragma once

#include <wasmtime.h>

#include "wasi/layout.h"

struct world {
    const struct layout *layout;
    struct strlist names;
    struct strlist values;
    /* Otherwise the guest's input is empty. */
    bool has_stdin;
};

/* Takes the variables from the policy, then wipes this process's own environment. */
MUST_CHECK int world_prepare(struct world *world, struct plan *plan, const struct text *binary,
                             struct error *error);
/* Changes the working directory. */
MUST_CHECK int world_give(const struct world *world, const struct strlist *argv,
                          wasmtime_context_t *context, struct error *error);
