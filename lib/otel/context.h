/* W3C Trace Context: a span's identity, and how it passes from one process to the next. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum {
    TRACE_SAMPLED = 1,
    /* The last seven bytes of the trace's id are random. */
    TRACE_RANDOM = 2,
};

/* Ids are lower-case hex. */
struct trace_context {
    char trace_id[33];
    char span_id[17];
    unsigned flags;
};

struct sampler {
    /* A span with a parent is recorded if the parent was. */
    bool follows_parent;
    /* The share of the other traces that is recorded. */
    double ratio;
};

/* False unless it is a valid traceparent, of any version. Does no I/O. */
bool traceparent_parse(const char *value, struct trace_context *context);
/* The caller frees it. */
char *traceparent_format(const struct trace_context *context);
bool tracestate_is_valid(const char *value);

/* A new span below `parent`, or with NULL in a new trace. */
MUST_CHECK int context_begin(const struct trace_context *parent, struct sampler sampler,
                             struct trace_context *own, struct error *error);
