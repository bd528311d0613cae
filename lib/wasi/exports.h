/* The function to call in a guest, found from its types before any of it runs. */
#pragma once

#include "wasi/guest.h"
#include "wasi/wave.h"

struct export
{
    char *name;
    /* In a component. */
    wasmtime_component_export_index_t *index;
    /* A tuple with the parameters' names. A module's i32 is an s32, and so on. */
    struct wit_type *parameters;
    size_t result_count;
};

/*
 * `wanted` is FUNCTION or INTERFACE#FUNCTION, where the interface may lack its package and its
 * version; or NULL for the command's entry point. The export lasts as long as the process.
 */
MUST_CHECK int export_find(const struct guest *guest, const char *wanted, struct export *export,
                           struct error *error);
