/*
 * OpenTelemetry's standard variables. As its specification asks, an empty one is unset, and a wrong
 * one is ignored with a warning. No warning shows a value.
 */
#pragma once

#include "base/strlist.h"
#include "otel/context.h"

struct span_limits {
    uint64_t events;
    uint64_t attributes;
    uint64_t event_attributes;
    /* In characters. */
    uint64_t value_length;
};

struct pairs {
    struct strlist keys;
    struct strlist values;
};

void pairs_free(struct pairs *pairs);
#define AUTO_PAIRS __attribute__((cleanup(pairs_free)))
/* "key=value,key=value" with percent escapes: all of it, or false and none. Does no I/O. */
bool pairs_parse(const char *list, struct pairs *pairs);

/* What decides on the span. */
struct span_settings {
    bool disabled;
    bool propagates;
    struct sampler sampler;
    struct span_limits limits;
    struct pairs resource;
};

/* With `to_file`, the choice of an exporter does not count. */
void span_settings_read(struct span_settings *settings, bool to_file);

/* Where it is sent, and how. The files are NULL unless they are named. */
struct collector {
    char *url;
    struct pairs headers;
    uint64_t timeout_ms;
    bool gzip;
    const char *authority_file;
    const char *certificate_file;
    const char *key_file;
};

void collector_read(struct collector *collector);
void collector_free(struct collector *collector);
#define AUTO_COLLECTOR __attribute__((cleanup(collector_free)))

/* Takes the collector's headers, client key and password out of this process's environment. */
void collector_conceal(void);
