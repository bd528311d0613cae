/* What a calling make or shell has set up for the command, and expects to reach it. */
#pragma once

#include "base/strlist.h"
#include "plan/plan.h"

/*
 * Adds the names of the variables on make's command line, if the policy passes MAKEFLAGS. One whose
 * value is not what MAKEFLAGS shows is left out, or naming a secret there would be enough.
 */
void caller_make_variables(const struct plan *plan, struct strlist *names);
/* The FIFO of make's jobserver, if there is one and the policy passes MAKEFLAGS; else NULL. */
char *caller_jobserver_fifo(const struct plan *plan);
/* Adds the jobserver's pipe, and each pipe that the command names as /dev/fd/N, as in <(...). */
void caller_pipes(struct plan *plan);
/* Takes out of PATH what a cloned repository could have put there, before a client runs unconfined.
 */
void caller_leave_workspace(void);
