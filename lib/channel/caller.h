/* What a program that runs a command through a channel needs to know of its own caller. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* A job's own copy of a descriptor; -1 for a standard one that the caller left closed. */
int caller_stream(int fd);
/* Two streams to one place keep their order only if they travel as one. */
bool caller_outputs_meet(void);
/* Whether standard input is closed, write-only or a directory. */
bool caller_input_is_unreadable(void);
/* As under nohup: the command would have inherited that. */
bool caller_ignores(int signal);
/* An unnamed file, on a disk where there is one, so that a large stream costs no memory. */
MUST_CHECK int spool_open(struct error *error);
/* Where that file is made, if it can be. */
#define SPOOL_DIRECTORY "/var/tmp"
