/* Keeps two write-backs of one user out of the same files. */
#pragma once

#include <signal.h>

#include "base/error.h"

/* Gives the file that the locks are on, which a confined process could not open. */
MUST_CHECK int lock_open(struct error *error);
/* Waits for the workspace, and for any above or below it. The lock lasts until `fd` is closed. */
MUST_CHECK int lock_workspace(int fd, const char *workspace,
                              const volatile sig_atomic_t *interrupted, struct error *error);
