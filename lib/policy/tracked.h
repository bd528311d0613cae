/* Which of the hidden paths git tracks. */
#pragma once

#include "policy/guard.h"

/*
 * Sets `tracked` and `repository` on the guards found. A command can write the index, so a file
 * that was once hidden as untracked stays so until the index has its true inode and time, which
 * only a git outside saw.
 */
MUST_CHECK int tracked_mark(struct guards *guards, struct policy *policy, struct error *error);
