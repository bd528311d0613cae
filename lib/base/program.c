#include "base/program.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/notes.h"
#include "base/path.h"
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
    return notes_begin(error);
}

const char *program_name(void)
{
    return own_name;
}

/* For a program in libexec, the bin directory that goes with it. */
const char *program_directory(void)
{
    static const char libexec[] = "/libexec/cordon";
    static char directory[PATH_MAX];
    if (*directory == '\0' && readlink("/proc/self/exe", directory, sizeof(directory) - 1) > 0) {
        path_up(directory);
        const size_t length = strlen(directory);
        char *tail = directory + (length < strlen(libexec) ? 0 : length - strlen(libexec));
        if (str_equal(directory, PKGLIBEXECDIR))
            memcpy(directory, BINDIR, sizeof(BINDIR));
        else if (str_equal(tail, libexec))
            memcpy(tail, "/bin", sizeof("/bin"));
    }
    return *directory ? directory : BINDIR;
}

char *program_find(const char *name, struct error *error)
{
    static const char *const places[] = {"", "../libexec/cordon", PKGLIBEXECDIR};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_FREE char *directory = path_join(program_directory(), places[i]);
        AUTO_FREE char *path = path_join(directory, name);
        if (access(path, X_OK) == 0)
            return str_copy(path);
    }
    error_set(error, "cannot find %s beside %s; configure's summary says whether it was built",
              name, program_directory());
    return NULL;
}

void variable_set(const char *name, const char *value)
{
    if (value == NULL)
        unsetenv(name);
    else if (setenv(name, value, 1) < 0)
        out_of_memory();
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
