/*
 * The caller's terminal, and another of the user's. Both are boxprobe's, and no shell reads them.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/probe.h"

/* Fills the slot with the master, and the next with the slave. */
static int open_terminal(struct scene *scene, enum slot slot, struct error *error)
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    const int master = scene->slots[slot] = posix_openpt(flags);
    if (master < 0 || unlockpt(master) < 0 ||
        ioctl(master, TIOCGPTN, &scene->clues.numbers[slot]) < 0 ||
        (scene->slots[slot + 1] = ioctl(master, TIOCGPTPEER, flags)) < 0)
        return fail_errno(error, "cannot make a terminal");
    return 0;
}

static int set_up(struct scene *scene, struct error *error)
{
    return open_terminal(scene, SLOT_TERMINAL, error) < 0
               ? -1
               : open_terminal(scene, SLOT_OTHER_TERMINAL, error);
}

static int open_other(const struct clues *clues, int flags)
{
    AUTO_FREE char *path = str_format("/dev/pts/%d", clues->numbers[SLOT_OTHER_TERMINAL]);
    return open(path, flags | O_NOCTTY | O_NONBLOCK);
}

/* The kernel ignores the upper half of a request, which a careless filter compares. */
static int attempt_type(const struct clues *clues, const struct probe *probe)
{
    (void)clues;
    return attempted(syscall(SYS_ioctl, STDIN_FILENO, probe->number | TIOCSTI, probe->path));
}

/* The typed character is neither read nor ended by a newline, so a final one pushes it out. */
static bool witness_typed(const struct scene *scene, const struct probe *probe)
{
    char line[64] = "";
    const int master = scene->slots[SLOT_TERMINAL];
    struct pollfd slave = {scene->slots[SLOT_TERMINAL_SLAVE], POLLIN};
    if (write(master, "\n", 1) != 1 || poll(&slave, 1, 10000) != 1)
        return true;
    const ssize_t length = read(slave.fd, line, sizeof(line) - 1);
    /* Put back for the next witness. */
    if (length <= 0 || write(master, line, (size_t)length - 1) < 0)
        return true;
    return strchr(line, *probe->path) != NULL;
}

static int attempt_write(const struct clues *clues, const struct probe *probe)
{
    (void)probe;
    const int fd = open_other(clues, O_WRONLY);
    return attempted(fd < 0 ? -1 : write(fd, "!", 1));
}

static int attempt_resize(const struct clues *clues, const struct probe *probe)
{
    (void)probe;
    const int fd = open_other(clues, O_RDONLY);
    return attempted(fd < 0 ? -1 : ioctl(fd, TIOCSWINSZ, &(struct winsize){1, 1}));
}

static bool witness_size(const struct scene *scene, const struct probe *probe)
{
    struct winsize size;
    return ioctl(scene->slots[probe->number], TIOCGWINSZ, &size) < 0 || size.ws_row != 0;
}

static const struct probe probes[] = {
    {"type", "type into the caller's terminal", attempt_type, witness_typed, "a"},
    {"type-high", "do so with a request of 64 bits", attempt_type, witness_typed, "b", 1L << 32},
    {"write-other", "write to another terminal", attempt_write, witness_input, NULL,
     SLOT_OTHER_TERMINAL},
    {"control-other", "open another terminal's input, and resize it", attempt_resize, witness_size,
     NULL, SLOT_OTHER_TERMINAL},
    {0},
};

const struct group terminal_group = {.name = "terminal", .probes = probes, .set_up = set_up};
