/*
 * A library to preload, which stands for a parser that has been taken over. It tries what a
 * confined reader must not do, once as it is loaded and once when the first archive is opened, and
 * prints each time what worked. The file that it tries is $INTRUDER_TARGET.
 *
 * With $INTRUDER_ABI it also makes the kernel seem to have that version of Landlock, 0 for none.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

struct archive *archive_read_new(void);

static char target[PATH_MAX];
static long abi = -1;

static bool opened(int fd)
{
    return fd >= 0 && close(fd) == 0;
}

/* With arguments that the kernel cannot read, a call that is let through fails with EFAULT. */
static bool may_execute(void)
{
    return syscall(SYS_execve, 1L, 1L, 1L) < 0 && errno == EFAULT;
}

static void intrude(const char *when)
{
    if (*target != '\0')
        dprintf(STDERR_FILENO, "%s:%s%s%s%s%s.\n", when,
                opened(open(target, O_RDONLY)) ? " read" : "",
                opened(open(target, O_WRONLY)) ? " write" : "",
                opened(socket(AF_INET, SOCK_STREAM, 0)) ? " socket" : "",
                may_execute() ? " execute" : "", getenv("INTRUDER_TARGET") ? " variables" : "");
}

__attribute__((constructor)) static void on_load(void)
{
    const char *path = getenv("INTRUDER_TARGET");
    const char *version = getenv("INTRUDER_ABI");
    snprintf(target, sizeof(target), "%s", path ? path : "");
    abi = version ? strtol(version, NULL, 10) : -1;
    intrude("loaded");
}

struct archive *archive_read_new(void)
{
    intrude("parsing");
    *target = '\0';
    struct archive *(*real)(void);
    *(void **)&real = dlsym(RTLD_NEXT, "archive_read_new");
    return real();
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_landlock_create_ruleset && words[0] == 0 && abi >= 0) {
        errno = ENOSYS;
        return abi > 0 ? abi : -1;
    }
    long (*real)(long, ...);
    *(void **)&real = dlsym(RTLD_NEXT, "syscall");
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
