#include "channel/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

bool terminal_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

void terminal_make_raw(struct terminal *terminal)
{
    if (terminal->is_raw || tcgetattr(STDIN_FILENO, &terminal->saved) < 0)
        return;
    struct termios raw = terminal->saved;
    cfmakeraw(&raw);
    terminal->is_raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

void terminal_restore(struct terminal *terminal)
{
    if (terminal->is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &terminal->saved);
    terminal->is_raw = false;
}

uint32_t terminal_size(void)
{
    struct winsize size;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (ioctl(fd, TIOCGWINSZ, &size) == 0)
            return (uint32_t)size.ws_row << 16 | size.ws_col;
    }
    return 24 << 16 | 80;
}
