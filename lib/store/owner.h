/* Whose a scratch directory is, and what has become of that workspace. */
#pragma once

#include "store/kinds.h"

void owner_judge(struct item *item);
/* Notes where a workspace is now: it may have changed disks, or its scratch may have no note. */
void owner_note(const struct item *item);
