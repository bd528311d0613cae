/* The end of what a VMM and its guest's kernel have printed. It is shown only after a failure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    CONSOLE_KEPT = 16 * 1024
};

struct console {
    /* -1 once every writer has gone. */
    int fd;
    size_t length;
    char tail[2 * CONSOLE_KEPT + 1];
};

/* One read, which waits if the descriptor is not ready. */
void console_read(struct console *console);
/* Whether the kernel has said that it halts, which on these machines ends no VMM. */
bool console_says_halted(const struct console *console);
/* Reports the last lines, and before them the cause of a panic. */
void console_report(const struct console *console);
