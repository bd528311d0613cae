#include "hold/keyboard.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "channel/stream.h"

int keyboard_open(struct keyboard *keyboard, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(error, "cannot make a pipe");
    keyboard->pipe = ends[1];
    keyboard->length = 0;
    /* Another reader may take what poll saw. */
    keyboard->terminal = stream_reopen(STDIN_FILENO, O_RDONLY);
    if (keyboard->terminal < 0)
        keyboard->terminal = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    return ends[0];
}

void keyboard_close(struct keyboard *keyboard)
{
    cleanup_close(&keyboard->terminal);
    cleanup_close(&keyboard->pipe);
    keyboard->terminal = keyboard->pipe = -1;
}

void keyboard_watch(const struct keyboard *keyboard, struct watch *watch)
{
    if (keyboard->length > 0)
        watch_add(watch, keyboard->pipe, POLLOUT);
    else
        watch_add(watch, keyboard->terminal, POLLIN);
}

void keyboard_step(struct keyboard *keyboard, const struct watch *watch)
{
    ssize_t count = 1;
    if (watch_ready(watch, keyboard->terminal, POLLIN)) {
        count = read(keyboard->terminal, keyboard->typed, sizeof(keyboard->typed));
        keyboard->length = count > 0 ? (size_t)count : 0;
    }
    /* A pipe takes this much whole or not at all. */
    if (keyboard->length > 0 && keyboard->pipe >= 0 &&
        (count = write(keyboard->pipe, keyboard->typed, keyboard->length)) > 0)
        keyboard->length = 0;
    if (count == 0 || (count < 0 && errno != EAGAIN))
        keyboard_close(keyboard);
}
