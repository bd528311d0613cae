/* One span, and its form in OTLP/JSON. Does no I/O. */
#pragma once

#include <json.h>

#include "base/text.h"
#include "otel/settings.h"

/* As OTLP numbers them. */
enum span_kind {
    SPAN_INTERNAL = 1,
    SPAN_CLIENT = 3,
};

/* Attributes are a JSON object's members: strings, numbers, booleans, and arrays of them. */
struct span_event {
    char *name;
    uint64_t time_ns;
    json_object *attributes;
    /* At the limit, an event gives way to a weightier one. */
    unsigned weight;
};

struct span {
    struct trace_context context;
    /* Its id is empty for the root of a trace. */
    struct trace_context parent;
    char *state;
    char *name;
    enum span_kind kind;
    uint64_t start_ns;
    uint64_t end_ns;
    bool failed;
    json_object *resource;
    json_object *attributes;
    VEC(struct span_event) events;
    uint64_t dropped_events;
    struct span_limits limits;
};

void span_init(struct span *span, struct span_limits limits);
void span_free(struct span *span);

json_object *attributes_make(void) __attribute__((returns_nonnull));
/* Each replaces any earlier value. The first takes a reference to `value`, and skips a NULL. */
void attribute_share(json_object *attributes, const char *key, json_object *value);
void attribute_string(json_object *attributes, const char *key, const char *value);
void attribute_number(json_object *attributes, const char *key, int64_t value);
void attribute_list(json_object *attributes, const char *key, const struct strlist *values);

/* Takes the event's name and attributes. */
void span_add_event(struct span *span, struct span_event event);

/* Adds an ExportTraceServiceRequest on one line, which is also a line of an OTLP file. */
void span_encode(const struct span *span, struct text *out);
