#include "base/program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

static const char *own_name = "cordon";

int program_start(const char *name, struct error *error)
{
    own_name = name;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        /* Reading or writing an O_PATH descriptor gives EBADF, as a closed one does. */
        if (fcntl(fd, F_GETFD) < 0 && (errno != EBADF || open("/", O_PATH | O_CLOEXEC) != fd))
            return fail_errno(error, "cannot reserve descriptor %d", fd);
    }
    return 0;
}

const char *program_name(void)
{
    return own_name;
}

void report(const char *format, ...)
{
    char message[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);

    AUTO_TEXT struct text line = {0};
    text_addf(&line, "%s: ", own_name);
    text_add_printable(&line, message);
    text_add(&line, "\n");
    write_all(STDERR_FILENO, line.data, line.length);
}

int refuse(const struct error *error)
{
    report("%s", error->text);
    return EXIT_REFUSED;
}

int finish_output(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    struct error error;
    error_set_errno(&error, "cannot write to standard output");
    return refuse(&error);
}
