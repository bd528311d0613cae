/* The file that --learn writes. A deputy puts it in place, since the tracer can write no file. */
#pragma once

#include <stdbool.h>

#include "base/deputy.h"
#include "base/text.h"

/* Whether a file that exists may be replaced. */
typedef bool output_replaceable(int directory, const char *name);

struct output {
    /* The file is made in this directory, which the command cannot swap for another; or -1. */
    int directory;
    const char *name;
    /* What output_write writes to: a device or a pipe, or else a file in memory. */
    int fd;
    struct deputy publisher;
};

/* Refuses a file that could not be written, or is something else. */
MUST_CHECK int output_open(struct output *output, const char *path,
                           output_replaceable *is_replaceable, struct error *error);
/* Call it just before confine. */
MUST_CHECK int output_prepare(struct output *output, struct error *error);
MUST_CHECK int output_write(struct output *output, const struct text *contents,
                            struct error *error);
void output_close(struct output *output);
