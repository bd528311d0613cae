/* Finding what is stored, and removing what no run uses. */
#pragma once

#include "store/kinds.h"

/* In the order of the table. */
typedef VEC(struct item) inventory;

/* Finds and judges the items of the kinds in which `level` can remove something. Makes nothing. */
void inventory_take(inventory *items, enum level level);
void inventory_measure(inventory *items);
/* Sets `in_use`. */
void inventory_find_users(inventory *items);
/* Removes what `level` allows and no run uses. Goes on after a failure, and gives the last. */
MUST_CHECK int inventory_remove(inventory *items, enum level level, struct error *error);
void inventory_free(inventory *items);
