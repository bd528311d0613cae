/*
 * Git's own lock on one of its files, NAME.lock. Ours has a first line by which the next run knows
 * a lock that a kill has left. Hold the workspace's lock, so that it cannot be a live run's.
 */
#pragma once

#include <stdbool.h>

bool gitlock_is_ours(int directory, const char *lock_name);
/*
 * Waits a few seconds for a git that has the lock. Gives a descriptor to write after that first
 * line, or -1 with errno set: EWOULDBLOCK if git keeps it.
 */
int gitlock_take(int directory, const char *lock_name);
/* Leaves errno as it is. */
void gitlock_release(int directory, const char *lock_name);
