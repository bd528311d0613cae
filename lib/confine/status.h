/* What Landlock enforces on a kernel, what it leaves open, and which program closes each gap. */
#pragma once

#include "base/text.h"

/* Adds a table for people to read. */
void landlock_describe(int abi, struct text *table);
