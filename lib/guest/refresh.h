/*
 * Git's index describes the host's files, and git takes a copy of one for a changed file until it
 * has compared the contents. Some commands, such as `merge --abort`, give up instead of comparing.
 */
#pragma once

#include "channel/ledger.h"

/*
 * Has the sandbox's own git compare them, in each repository that the copy at `root` holds whole.
 * Call it as the command's user, with its variables. Without git there is nobody to mislead.
 */
void refresh_indexes(const char *root, const struct ledger *ledger);
