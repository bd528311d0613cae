#include "base/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/program.h"

void out_of_memory(void)
{
    dprintf(STDERR_FILENO, "%s: out of memory\n", program_name());
    _exit(EXIT_REFUSED);
}

static void *checked(void *block)
{
    if (block == NULL)
        out_of_memory();
    return block;
}

void *mem_alloc(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

void *mem_resize(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, count ? count : 1, size));
}

char *str_copy(const char *string)
{
    return checked(strdup(string));
}

char *str_copy_n(const char *string, size_t length)
{
    return checked(strndup(string, length));
}

char *str_format(const char *format, ...)
{
    char *string = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&string, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : string);
}

void cleanup_free(void *variable)
{
    int saved = errno;
    free(*(void **)variable);
    errno = saved;
}

void cleanup_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(fd_take(fd));
    errno = saved;
}

int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

void *vec_reserve(void *items, size_t count, size_t *capacity, size_t size)
{
    if (items != NULL && count <= *capacity)
        return items;
    *capacity = count < 8 ? 16 : count + count / 2;
    return mem_resize(items, *capacity, size);
}
