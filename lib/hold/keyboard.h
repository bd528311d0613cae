/*
 * A joiner's terminal as a command's input. A holder must not read it: job control binds only the
 * terminal's own session, and would stop a holder in the background there.
 */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "base/watch.h"

/* Both descriptors are -1 where stdin is no terminal, and after its end. */
struct keyboard {
    int terminal;
    int pipe;
    size_t length;
    char typed[PIPE_BUF];
};

/* Returns the descriptor that the command is to read, which the caller closes. */
MUST_CHECK int keyboard_open(struct keyboard *keyboard, struct error *error);
void keyboard_close(struct keyboard *keyboard);
void keyboard_watch(const struct keyboard *keyboard, struct watch *watch);
void keyboard_step(struct keyboard *keyboard, const struct watch *watch);
