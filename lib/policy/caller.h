/* What a calling make or shell has set up for the command, and expects to reach it. */
#pragma once

#include "base/strlist.h"
#include "policy/policy.h"

typedef VEC(int) descriptor_list;

/* Adds the names of the variables on make's command line, if the policy passes MAKEFLAGS. */
void caller_make_variables(const struct policy *policy, struct strlist *names);
/* The FIFO of make's jobserver, if there is one and the policy passes MAKEFLAGS; else NULL. */
char *caller_jobserver_fifo(const struct policy *policy);
/* Adds the jobserver's pipe, and each pipe that the command names as /dev/fd/N, as in <(...). */
void caller_pipes(const struct policy *policy, char *const *command, descriptor_list *fds);
