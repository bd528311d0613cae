/*
 * Preloaded into a QEMU that restores a snapshot.
 *
 * Before 8.2, QEMU opens a memory file for writing even to map it privately. Its confinement
 * refuses that, as it must, so this asks for reading alone. It is no guard: without it the restore
 * merely fails.
 */
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The C library's header would declare these functions in ways of its own. */
#include <linux/fcntl.h>

#include "vm/files.h"

int open64(const char *path, int flags, ...);
/* What _FORTIFY_SOURCE makes of a call without a mode. */
int fortified_open64(const char *path, int flags) __asm__("__open64_2");

static int open_file(const char *path, int flags, unsigned mode)
{
    if (strcmp(path, DRIVER_MEMORY) == 0)
        flags &= ~O_ACCMODE;
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int open64(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    const unsigned mode = flags & (O_CREAT | __O_TMPFILE) ? va_arg(rest, unsigned) : 0;
    va_end(rest);
    return open_file(path, flags, mode);
}

int fortified_open64(const char *path, int flags)
{
    return open_file(path, flags, 0);
}
