/* How an instance, or a whole run, ended; and Wasmtime's errors as one line. */
#pragma once

#include <signal.h>
#include <wasmtime.h>

#include "base/events.h"
#include "base/program.h"

enum {
    /* As if a native program had called abort, or had met the kernel's OOM killer. */
    EXIT_TRAP = EXIT_SIGNAL_BASE + SIGABRT,
    EXIT_OUT_OF_MEMORY = EXIT_SIGNAL_BASE + SIGKILL,
};

/* All zeroes is success. */
struct ending {
    enum outcome outcome;
    int status;
    /* For events: "trap", "fuel", "timeout", "memory", or NULL. */
    const char *cause;
    /* What to tell the user, unless the outcome is OUTCOME_EXIT. */
    struct error error;
};

/* For an ending whose error is set. Returns -1. */
int ending_fail(struct ending *ending, int status);
/* Writes the "end" event, or for a line of --each, the "instance" event. */
void ending_record(const struct ending *ending, uint64_t line);

enum detail {
    /* What Wasmtime was doing, with each cause in turn. */
    DETAIL_ALL,
    DETAIL_OUTERMOST,
    DETAIL_INNERMOST,
};

void error_from_message(struct error *error, const wasm_name_t *message, enum detail detail);
/* 0 for NULL; else takes over the failure, and returns -1. */
MUST_CHECK int error_from_wasmtime(struct error *error, wasmtime_error_t *failure,
                                   enum detail detail);
