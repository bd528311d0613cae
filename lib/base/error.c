#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_list(struct error *error, const char *format, va_list args)
    __attribute__((format(printf, 2, 0)));

static void append_list(struct error *error, const char *format, va_list args)
{
    size_t used = strlen(error->text);
    vsnprintf(error->text + used, sizeof(error->text) - used, format, args);
}

static void append(struct error *error, const char *string)
{
    size_t used = strlen(error->text);
    size_t length = strnlen(string, sizeof(error->text) - used - 1);
    memcpy(error->text + used, string, length);
    error->text[used + length] = '\0';
}

#define APPEND_ARGUMENTS(error, format)   \
    do {                                  \
        va_list args;                     \
        va_start(args, format);           \
        append_list(error, format, args); \
        va_end(args);                     \
    } while (0)

/* Each builds a fresh error, so that an argument may be the old text. */
void error_set(struct error *error, const char *format, ...)
{
    struct error fresh = {0};
    APPEND_ARGUMENTS(&fresh, format);
    *error = fresh;
}

void error_set_errno(struct error *error, const char *format, ...)
{
    struct error fresh = {.code = errno};
    APPEND_ARGUMENTS(&fresh, format);
    append(&fresh, ": ");
    append(&fresh, strerror(fresh.code));
    *error = fresh;
    errno = fresh.code;
}

void error_prefix(struct error *error, const char *format, ...)
{
    struct error fresh = {.code = error->code};
    APPEND_ARGUMENTS(&fresh, format);
    append(&fresh, ": ");
    append(&fresh, error->text);
    *error = fresh;
}

void error_advise(struct error *error, const char *format, ...)
{
    append(error, "; ");
    APPEND_ARGUMENTS(error, format);
}
