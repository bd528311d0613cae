/*
 * A child that is forked before its parent confines itself, to do one fixed thing later that the
 * parent then may not, such as putting a finished file in place. All that the parent can tell it
 * is when.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* All zeroes is none. */
struct deputy {
    pid_t pid;
    int line;
};

struct deputy_task {
    int (*act)(void *context, struct error *error);
    /* Runs last, even if the parent has died without asking. May be NULL. */
    void (*tidy)(void *context);
    void *context;
    /* Unless this is 0, the deputy keeps only this descriptor and the standard three. */
    int only_fd;
};

MUST_CHECK int deputy_start(struct deputy *deputy, struct deputy_task task, struct error *error);
/* Has it act, which it does once, and gives its result. */
MUST_CHECK int deputy_ask(const struct deputy *deputy, struct error *error);
/* Waits until it has tidied and ended. */
void deputy_dismiss(struct deputy *deputy);

/* The system calls that those two make. */
#define DEPUTY_CALLS "sendto shutdown wait4"
