/* The caller's terminal, while a command in a guest has one of its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <termios.h>

struct terminal {
    bool is_raw;
    struct termios saved;
};

/* Whether stdin is a terminal that reading would not be allowed from, just now. */
bool terminal_in_background(void);
/* Passes every key through, if stdin is a terminal. */
void terminal_make_raw(struct terminal *terminal);
void terminal_restore(struct terminal *terminal);
/* As in a RESIZE frame; 24 by 80 without a terminal. */
uint32_t terminal_size(void);
