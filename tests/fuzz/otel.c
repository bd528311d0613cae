/* Whatever the variables and the chain's lines hold, the span is one line of valid JSON. */
#include <assert.h>
#include <string.h>

#include "otel/conventions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void take_context(struct span *span, const char *line)
{
    struct trace_context parent;
    if (traceparent_parse(line, &parent)) {
        AUTO_FREE char *header = traceparent_format(&parent);
        assert(traceparent_parse(header, &span->parent));
    }
    if (span->state == NULL && tracestate_is_valid(line))
        span->state = str_copy(line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_TEXT struct text input = {0};
    AUTO_STRLIST struct strlist lines = {0};
    text_add_n(&input, data, size);
    strlist_add_split(&lines, input.data, '\n');

    struct span span;
    struct account account = {0};
    span_init(&span, (struct span_limits){3, 20, 4, 9});
    vec_each (line, &lines) {
        AUTO_PAIRS struct pairs pairs = {0};
        pairs_parse(*line, &pairs);
        assert(pairs.keys.count == pairs.values.count);
        conventions_set_resource(&span, &pairs);
        take_context(&span, *line);
        account_take(&account, &span, *line);
    }
    account_close(&account, &span, 1 << 8, &(struct rusage){0});
    conventions_apply(&span, &(struct labels){0}, &account, "command", 1);

    AUTO_TEXT struct text request = {0};
    span_encode(&span, &request);
    assert(span.events.count <= 3 && strcspn(request.data, "\n") == request.length - 1);
    json_tokener *tokener = json_tokener_new_ex(256);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    json_object *parsed = json_tokener_parse_ex(tokener, request.data, (int)request.length);
    assert(parsed != NULL);
    json_object_put(parsed);
    json_tokener_free(tokener);
    account_free(&account);
    span_free(&span);
    return 0;
}
