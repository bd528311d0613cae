#include "otel/span.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"

enum {
    /* Above the trace's flags: whether the parent is in another process is known, and it is. */
    FLAG_KNOWS_REMOTE = 0x100,
    FLAG_REMOTE = 0x200,
    STATUS_ERROR = 2,
};

static json_object *made(json_object *object)
{
    if (object == NULL)
        out_of_memory();
    return object;
}

json_object *attributes_make(void)
{
    return made(json_object_new_object());
}

static void adopt(json_object *attributes, const char *key, json_object *value)
{
    if (json_object_object_add(attributes, key, made(value)) < 0)
        out_of_memory();
}

void attribute_share(json_object *attributes, const char *key, json_object *value)
{
    if (value != NULL)
        adopt(attributes, key, json_object_get(value));
}

void attribute_string(json_object *attributes, const char *key, const char *value)
{
    adopt(attributes, key, json_object_new_string(value));
}

void attribute_number(json_object *attributes, const char *key, int64_t value)
{
    adopt(attributes, key, json_object_new_int64(value));
}

void attribute_list(json_object *attributes, const char *key, const struct strlist *values)
{
    json_object *list = made(json_object_new_array());
    vec_each (value, values) {
        if (json_object_array_add(list, made(json_object_new_string(*value))) < 0)
            out_of_memory();
    }
    adopt(attributes, key, list);
}

void span_init(struct span *span, struct span_limits limits)
{
    *span = (struct span){
        .resource = attributes_make(), .attributes = attributes_make(), .limits = limits};
}

static void event_free(struct span_event *event)
{
    free(event->name);
    json_object_put(event->attributes);
}

void span_free(struct span *span)
{
    vec_each (event, &span->events)
        event_free(event);
    free(span->events.items);
    free(span->state);
    free(span->name);
    json_object_put(span->resource);
    json_object_put(span->attributes);
}

void span_add_event(struct span *span, struct span_event event)
{
    vec_push(&span->events, event);
    if (span->events.count <= span->limits.events)
        return;
    /* Drop the latest event of the lowest weight, since the first of a kind says the most. */
    struct span_event *items = span->events.items;
    size_t loser = 0;
    for (size_t i = 1; i < span->events.count; i++) {
        if (items[i].weight <= items[loser].weight)
            loser = i;
    }
    event_free(&items[loser]);
    span->events.count--;
    memmove(&items[loser], &items[loser + 1], (span->events.count - loser) * sizeof(*items));
    span->dropped_events++;
}

static void add_cut_string(struct text *out, const char *key, const char *string,
                           uint64_t characters)
{
    size_t length = 0;
    for (; string[length] != '\0'; length++) {
        const bool starts_one = ((unsigned char)string[length] & 0xc0) != 0x80;
        if (starts_one && characters-- == 0)
            break;
    }
    AUTO_FREE char *cut = str_copy_n(string, length);
    json_add_string(out, key, cut);
}

/* OTLP writes an integer of 64 bits as a string. */
static void add_time(struct text *out, const char *key, uint64_t nanoseconds)
{
    json_add_key(out, key);
    text_addf(out, "\"%" PRIu64 "\"", nanoseconds);
}

/* OTLP's AnyValue. */
static void add_value(struct text *out, const char *key, json_object *value, uint64_t characters)
{
    const json_type type = json_object_get_type(value);
    json_begin_object(out, key);
    if (type == json_type_boolean) {
        json_add_bool(out, "boolValue", json_object_get_boolean(value));
    } else if (type == json_type_int) {
        json_add_key(out, "intValue");
        text_addf(out, "\"%" PRId64 "\"", json_object_get_int64(value));
    } else if (type == json_type_double && isfinite(json_object_get_double(value))) {
        json_add_key(out, "doubleValue");
        text_addf(out, "%.17g", json_object_get_double(value));
    } else if (type == json_type_array) {
        json_begin_object(out, "arrayValue");
        json_begin_array(out, "values");
        for (size_t i = 0; i < json_object_array_length(value); i++)
            add_value(out, NULL, json_object_array_get_idx(value, i), characters);
        json_end_array(out);
        json_end_object(out);
    } else if (type != json_type_null) {
        add_cut_string(out, "stringValue", json_object_get_string(value), characters);
    }
    json_end_object(out);
}

static void add_dropped(struct text *out, const char *key, uint64_t count)
{
    if (count > 0)
        json_add_number(out, key, count < UINT32_MAX ? (int64_t)count : UINT32_MAX);
}

static void add_attributes(struct text *out, json_object *attributes, uint64_t most,
                           uint64_t characters)
{
    uint64_t count = 0;
    json_object_iter member;
    json_begin_array(out, "attributes");
    json_object_object_foreachC(attributes, member)
    {
        if (count++ >= most)
            continue;
        json_begin_object(out, NULL);
        json_add_string(out, "key", member.key);
        add_value(out, "value", member.val, characters);
        json_end_object(out);
    }
    json_end_array(out);
    add_dropped(out, "droppedAttributesCount", count > most ? count - most : 0);
}

static void add_events(struct text *out, const struct span *span)
{
    json_begin_array(out, "events");
    vec_each (event, &span->events) {
        json_begin_object(out, NULL);
        add_time(out, "timeUnixNano", event->time_ns);
        json_add_string(out, "name", event->name);
        add_attributes(out, event->attributes, span->limits.event_attributes,
                       span->limits.value_length);
        json_end_object(out);
    }
    json_end_array(out);
    add_dropped(out, "droppedEventsCount", span->dropped_events);
}

static void add_identity(struct text *out, const struct span *span)
{
    const bool has_parent = *span->parent.span_id != '\0';
    json_add_string(out, "traceId", span->context.trace_id);
    json_add_string(out, "spanId", span->context.span_id);
    json_add_number(out, "flags",
                    span->context.flags | FLAG_KNOWS_REMOTE | (has_parent ? FLAG_REMOTE : 0));
    if (has_parent)
        json_add_string(out, "parentSpanId", span->parent.span_id);
    if (span->state != NULL)
        json_add_string(out, "traceState", span->state);
}

static void add_span(struct text *out, const struct span *span)
{
    json_begin_object(out, NULL);
    add_identity(out, span);
    json_add_string(out, "name", span->name);
    json_add_number(out, "kind", span->kind);
    add_time(out, "startTimeUnixNano", span->start_ns);
    add_time(out, "endTimeUnixNano", span->end_ns);
    add_attributes(out, span->attributes, span->limits.attributes, span->limits.value_length);
    add_events(out, span);
    if (span->failed) {
        json_begin_object(out, "status");
        json_add_number(out, "code", STATUS_ERROR);
        json_end_object(out);
    }
    json_end_object(out);
}

static void add_scope_spans(struct text *out, const struct span *span)
{
    json_begin_object(out, NULL);
    json_begin_object(out, "scope");
    json_add_string(out, "name", "otelwrap");
    json_add_string(out, "version", PACKAGE_VERSION);
    json_end_object(out);
    json_begin_array(out, "spans");
    add_span(out, span);
    json_end_array(out);
    json_end_object(out);
}

static void add_resource_spans(struct text *out, const struct span *span)
{
    json_begin_object(out, NULL);
    json_begin_object(out, "resource");
    add_attributes(out, span->resource, UINT64_MAX, UINT64_MAX);
    json_end_object(out);
    json_begin_array(out, "scopeSpans");
    add_scope_spans(out, span);
    json_end_array(out);
    json_end_object(out);
}

void span_encode(const struct span *span, struct text *out)
{
    json_begin_object(out, NULL);
    json_begin_array(out, "resourceSpans");
    add_resource_spans(out, span);
    json_end_array(out);
    json_end_object(out);
    text_add(out, "\n");
}
