/*
 * Running a helper program to its end. Its first word is the bare name of a program of the
 * toolchain, or an absolute path: PATH is never searched.
 */
#pragma once

#include "base/error.h"
#include "base/strlist.h"
#include "base/text.h"

/* For a process that is about to execute a program of the toolchain: the notes and the events. */
MUST_CHECK int tool_hand_on(struct error *error);

/* Becomes that program, with those and with none of the caller's variables. Returns only -1. */
MUST_CHECK int tool_execute_bare(const char *name, struct error *error);

/*
 * Runs it as a part of this program, with our output, events and signals. `input` becomes its
 * stdin, unless it is -1. Returns its exit status, and it has said why if that is not 0; or -1.
 */
MUST_CHECK int tool_run(const struct strlist *words, int input, struct error *error);

struct tool_call {
    /* Ends in NULL. */
    char *const *words;
    /* NULL for ours. */
    char *const *environment;
    const char *directory;
    /*
     * What it writes is appended to these, and more than 4 MiB is an error. They may be one text.
     */
    struct text *output;
    /* NULL leaves it our stderr. */
    struct text *errors;
};

/* Runs it with an empty stdin, and without our stdout. Returns its exit status, or -1. */
MUST_CHECK int tool_capture(const struct tool_call *call, struct error *error);
/* Runs it in silence. Unless it succeeds, the error is what it said. */
MUST_CHECK int tool_try(char *const *words, char *const *environment, struct error *error);
