#include "otel/span.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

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
    /* The latest of the lightest, since the first of a kind says the most. */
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

static void add_string(struct text *out, const char *string, uint64_t characters)
{
    size_t length = 0;
    for (; string[length] != '\0'; length++) {
        const bool starts_one = ((unsigned char)string[length] & 0xc0) != 0x80;
        if (starts_one && characters-- == 0)
            break;
    }
    AUTO_FREE char *cut = str_copy_n(string, length);
    text_add_json(out, cut);
}

/* An AnyValue. Integers are strings there, since they have 64 bits. */
static void add_value(struct text *out, json_object *value, uint64_t characters)
{
    const json_type type = json_object_get_type(value);
    text_add(out, "{");
    if (type == json_type_boolean) {
        text_addf(out, "\"boolValue\":%s", json_object_get_boolean(value) ? "true" : "false");
    } else if (type == json_type_int) {
        text_addf(out, "\"intValue\":\"%" PRId64 "\"", json_object_get_int64(value));
    } else if (type == json_type_double && isfinite(json_object_get_double(value))) {
        text_addf(out, "\"doubleValue\":%.17g", json_object_get_double(value));
    } else if (type == json_type_array) {
        text_add(out, "\"arrayValue\":{\"values\":[");
        for (size_t i = 0; i < json_object_array_length(value); i++) {
            text_add(out, i ? "," : "");
            add_value(out, json_object_array_get_idx(value, i), characters);
        }
        text_add(out, "]}");
    } else if (type != json_type_null) {
        text_add(out, "\"stringValue\":");
        add_string(out, json_object_get_string(value), characters);
    }
    text_add(out, "}");
}

static void add_attributes(struct text *out, json_object *attributes, uint64_t most,
                           uint64_t characters)
{
    uint64_t count = 0;
    json_object_iter member;
    text_add(out, "\"attributes\":[");
    json_object_object_foreachC(attributes, member)
    {
        if (count++ >= most)
            continue;
        text_add(out, count > 1 ? ",{\"key\":" : "{\"key\":");
        text_add_json(out, member.key);
        text_add(out, ",\"value\":");
        add_value(out, member.val, characters);
        text_add(out, "}");
    }
    text_add(out, "]");
    if (count > most)
        text_addf(out, ",\"droppedAttributesCount\":%" PRIu64, count - most);
}

static void add_events(struct text *out, const struct span *span)
{
    text_add(out, "\"events\":[");
    vec_each (event, &span->events) {
        text_addf(out, "%s{\"timeUnixNano\":\"%" PRIu64 "\",\"name\":",
                  event == span->events.items ? "" : ",", event->time_ns);
        text_add_json(out, event->name);
        text_add(out, ",");
        add_attributes(out, event->attributes, span->limits.event_attributes,
                       span->limits.value_length);
        text_add(out, "}");
    }
    text_add(out, "]");
    if (span->dropped_events > 0)
        text_addf(out, ",\"droppedEventsCount\":%" PRIu64,
                  span->dropped_events < UINT32_MAX ? span->dropped_events : UINT32_MAX);
}

static void add_identity(struct text *out, const struct span *span)
{
    const bool has_parent = *span->parent.span_id != '\0';
    text_addf(out, "\"traceId\":\"%s\",\"spanId\":\"%s\",\"flags\":%u", span->context.trace_id,
              span->context.span_id,
              span->context.flags | FLAG_KNOWS_REMOTE | (has_parent ? FLAG_REMOTE : 0));
    if (has_parent)
        text_addf(out, ",\"parentSpanId\":\"%s\"", span->parent.span_id);
    if (span->state != NULL) {
        text_add(out, ",\"traceState\":");
        text_add_json(out, span->state);
    }
}

void span_encode(const struct span *span, struct text *out)
{
    text_add(out, "{\"resourceSpans\":[{\"resource\":{");
    add_attributes(out, span->resource, UINT64_MAX, UINT64_MAX);
    text_add(out,
             "},\"scopeSpans\":[{\"scope\":{\"name\":\"otelwrap\",\"version\":\"" PACKAGE_VERSION
             "\"},\"spans\":[{");
    add_identity(out, span);
    text_add(out, ",\"name\":");
    text_add_json(out, span->name);
    text_addf(out, ",\"kind\":%d", (int)span->kind);
    text_addf(out, ",\"startTimeUnixNano\":\"%" PRIu64 "\"", span->start_ns);
    text_addf(out, ",\"endTimeUnixNano\":\"%" PRIu64 "\",", span->end_ns);
    add_attributes(out, span->attributes, span->limits.attributes, span->limits.value_length);
    text_add(out, ",");
    add_events(out, span);
    if (span->failed)
        text_addf(out, ",\"status\":{\"code\":%d}", STATUS_ERROR);
    text_add(out, "}]}]}]}\n");
}
