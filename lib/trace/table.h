/* Records by name, in the order that they were added. */
#pragma once

#include "base/memory.h"

/* All zeroes is empty. A record starts with its name, a `char *`. */
struct table {
    VEC(void *) records;
    void *tree;
};

void *table_find(const struct table *table, const char *name);
/* Adds a zeroed record of `size` bytes under a new name. */
void *table_add(struct table *table, const char *name, size_t size);
/* `release`, if not NULL, first frees what else a record holds. */
void table_free(struct table *table, void (*release)(void *record));
