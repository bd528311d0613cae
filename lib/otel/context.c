#include "otel/context.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/cursor.h"
#include "base/strlist.h"
#include "base/text.h"

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"

enum {
    RANDOM_DIGITS = 14,
    STATE_MEMBERS = 32,
    STATE_WORD = 256,
};

/* Fills `digits`, whose size includes its NUL. */
static bool take_hex(struct cursor *cursor, char *digits, size_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size - 1);
    if (bytes == NULL)
        return false;
    memcpy(digits, bytes, size - 1);
    digits[size - 1] = '\0';
    return strspn(digits, "0123456789abcdef") == size - 1;
}

static bool take_dash(struct cursor *cursor)
{
    return cursor_be(cursor, 1) == '-';
}

static bool is_zero(const char *id)
{
    return id[strspn(id, "0")] == '\0';
}

bool traceparent_parse(const char *value, struct trace_context *context)
{
    AUTO_FREE char *copy = str_copy(value);
    const char *trimmed = str_trim(copy);
    struct cursor cursor = cursor_over(trimmed, strlen(trimmed));
    char version[3];
    char flags[3];
    if (!take_hex(&cursor, version, sizeof(version)) || !take_dash(&cursor) ||
        !take_hex(&cursor, context->trace_id, sizeof(context->trace_id)) || !take_dash(&cursor) ||
        !take_hex(&cursor, context->span_id, sizeof(context->span_id)) || !take_dash(&cursor) ||
        !take_hex(&cursor, flags, sizeof(flags)))
        return false;
    context->flags = (unsigned)strtoul(flags, NULL, 16) & (TRACE_SAMPLED | TRACE_RANDOM);
    /* A later version may have more fields. */
    const bool ends = cursor.left == 0 || (!is_zero(version) && take_dash(&cursor));
    return ends && !str_equal(version, "ff") && !is_zero(context->trace_id) &&
           !is_zero(context->span_id);
}

char *traceparent_format(const struct trace_context *context)
{
    return str_format("00-%s-%s-%02x", context->trace_id, context->span_id, context->flags);
}

static bool is_member(const char *member)
{
    const size_t key = strspn(member, LOWER_AND_DIGITS "_-*/@");
    if (strspn(member, LOWER_AND_DIGITS) == 0 || key > STATE_WORD || member[key] != '=')
        return false;
    const char *value = member + key + 1;
    for (const char *c = value; *c != '\0'; c++) {
        if (*c < ' ' || *c > '~' || *c == '=')
            return false;
    }
    return *value != '\0' && strlen(value) <= STATE_WORD;
}

bool tracestate_is_valid(const char *value)
{
    AUTO_STRLIST struct strlist members = {0};
    strlist_add_split(&members, value, ',');
    vec_each (item, &members) {
        const char *member = str_trim(*item);
        if (*member != '\0' && !is_member(member))
            return false;
    }
    return members.count <= STATE_MEMBERS;
}

static int make_id(char *id, size_t size, struct error *error)
{
    do {
        uint8_t bytes[16];
        if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
            return fail_errno(error, "cannot make the span's id");
        for (size_t i = 0; i < size / 2; i++)
            snprintf(id + 2 * i, 3, "%02x", bytes[i]);
    } while (is_zero(id));
    return 0;
}

/* By the trace's id, so that all processes with one ratio keep the same traces. */
static bool is_in_share(const char *trace_id, double ratio)
{
    const uint64_t range = UINT64_C(1) << 4 * RANDOM_DIGITS;
    const uint64_t randomness = strtoull(trace_id + strlen(trace_id) - RANDOM_DIGITS, NULL, 16);
    return randomness >= range - (uint64_t)(ratio * (double)range);
}

int context_begin(const struct trace_context *parent, struct sampler sampler,
                  struct trace_context *own, struct error *error)
{
    /* A new id is random, but does not say so: many releases of Go's SDK reject the flags 03. */
    *own = parent ? *parent : (struct trace_context){0};
    if ((parent == NULL && make_id(own->trace_id, sizeof(own->trace_id), error) < 0) ||
        make_id(own->span_id, sizeof(own->span_id), error) < 0)
        return -1;
    if (parent == NULL || !sampler.follows_parent)
        own->flags = (own->flags & TRACE_RANDOM) |
                     (is_in_share(own->trace_id, sampler.ratio) ? TRACE_SAMPLED : 0);
    return 0;
}
