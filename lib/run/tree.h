/*
 * The descendants of this process, with no cgroup to list them. Once it adopts orphans, no daemon
 * can leave the tree, and the tree is empty exactly when the process has no children.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Fails unless /proc can list children, so that a tree never grows that could not be killed. */
MUST_CHECK int tree_adopt_orphans(struct error *error);
/* A child that has ended counts until it is reaped. */
bool tree_is_empty(void);
/* One pass, parents first. It misses what is forked meanwhile, so a kill takes repeats. */
void tree_signal(int signal);

/* The parent's pid in the contents of /proc/PID/stat, or -1. */
pid_t tree_parse_parent(const char *stat);
