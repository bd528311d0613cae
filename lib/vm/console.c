#include "vm/console.h"

#include <string.h>
#include <unistd.h>

#include "base/program.h"
#include "base/strlist.h"

enum {
    LINES_SHOWN = 20,
    LONGEST_LINE = 400
};

void console_read(struct console *console)
{
    if (console->length > CONSOLE_KEPT) {
        memmove(console->tail, console->tail + console->length - CONSOLE_KEPT, CONSOLE_KEPT);
        console->length = CONSOLE_KEPT;
    }
    char *fresh = console->tail + console->length;
    ssize_t count = read(console->fd, fresh, CONSOLE_KEPT);
    if (count <= 0) {
        close(fd_take(&console->fd));
        count = 0;
    }
    for (ssize_t i = 0; i < count; i++) {
        if (fresh[i] != '\0' && fresh[i] != '\r')
            console->tail[console->length++] = fresh[i];
    }
    console->tail[console->length] = '\0';
}

bool console_says_halted(const struct console *console)
{
    return strstr(console->tail, "reboot: System halted") || strstr(console->tail, "reboot: Power");
}

void console_report(const struct console *console)
{
    AUTO_STRLIST struct strlist lines = {0};
    strlist_add_split(&lines, console->tail, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        if (i + LINES_SHOWN >= lines.count || strstr(lines.items[i], "Kernel panic"))
            report("| %.*s", LONGEST_LINE, lines.items[i]);
    }
}
