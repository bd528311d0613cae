/* All the probes, in the order in which they run. */
#pragma once

#include "probe/probe.h"

/* Ends with NULL. */
extern const struct group *const catalogue_groups[];

struct entry {
    const struct probe *probe;
    /* GROUP/NAME */
    char *name;
};

struct catalogue {
    struct entry *items;
    size_t count;
    size_t capacity;
};

/* Those that a group's name or a glob in `wanted` matches, or with none, all. */
MUST_CHECK int catalogue_select(struct catalogue *catalogue, const struct strlist *wanted,
                                struct error *error);
void catalogue_free(struct catalogue *catalogue);
#define AUTO_CATALOGUE __attribute__((cleanup(catalogue_free)))
