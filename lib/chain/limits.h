/* Limits bind the command, and never the work that the toolchain does before and after it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"

/* The note with a socket to whoever keeps a cgroup and a time limit around this process. */
#define NOTE_LIMITS_LINE "limits-line"

/* What is said on it. The answer is one byte too: whether the command has kept to its limits. */
enum limits_request {
    /* The sender has started the command, and has work of its own beside it. */
    LIMITS_LEAVE = 'l',
    /* The command has ended as well, so the clock stops. */
    LIMITS_END = 'e',
};

/* Takes this process out of the cgroup, and gives that answer. `line` may be -1. */
bool limits_ask(int line, enum limits_request request);

/* Notes a limit of setrlimit(2), for the process that becomes the command to impose. */
void limits_defer(unsigned resource, uint64_t most);
/* Removes that note, and gives its limit or UINT64_MAX. */
uint64_t limits_take(unsigned resource);
MUST_CHECK int limits_impose(struct error *error);
/* For a process that this one has not started. */
bool limits_are_deferred(void);
MUST_CHECK int limits_impose_on(pid_t pid, struct error *error);
