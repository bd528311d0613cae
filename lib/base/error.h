/*
 * Errors that carry their context upward.
 *
 * A function that can fail takes a struct error last, and returns -1 (or NULL) with the text set.
 * The text reads "what failed: why", with the cure where there is one. bin/ prints it.
 */
#pragma once

#include "base/memory.h"

struct error {
    /* The errno behind it, or 0. */
    int code;
    char text[2048];
};

void error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Adds ": " and the text of errno. */
void error_set_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Puts "CONTEXT: " in front. */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Puts "; CURE" behind. */
void error_advise(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* The same as expressions worth -1, for `return fail(error, ...)`. */
#define fail(...) (error_set(__VA_ARGS__), failed())
#define fail_errno(...) (error_set_errno(__VA_ARGS__), failed())
#define fail_prefix(...) (error_prefix(__VA_ARGS__), failed())
#define fail_advise(...) (error_advise(__VA_ARGS__), failed())

static inline int failed(void)
{
    return -1;
}
