#include "base/json.h"

#include <inttypes.h>
#include <string.h>

void json_add_key(struct text *out, const char *key)
{
    /* No value ends in one of these, and a newline ends a whole document. */
    if (out->length > 0 && strchr("{[\n", out->data[out->length - 1]) == NULL)
        text_add(out, ",");
    if (key == NULL)
        return;
    text_add_json(out, key);
    text_add(out, ":");
}

void json_begin_object(struct text *out, const char *key)
{
    json_add_key(out, key);
    text_add(out, "{");
}

void json_end_object(struct text *out)
{
    text_add(out, "}");
}

void json_begin_array(struct text *out, const char *key)
{
    json_add_key(out, key);
    text_add(out, "[");
}

void json_end_array(struct text *out)
{
    text_add(out, "]");
}

void json_add_string(struct text *out, const char *key, const char *value)
{
    json_add_key(out, key);
    text_add_json(out, value);
}

void json_add_number(struct text *out, const char *key, int64_t value)
{
    json_add_key(out, key);
    text_addf(out, "%" PRId64, value);
}

void json_add_bool(struct text *out, const char *key, bool value)
{
    json_add_key(out, key);
    text_add(out, value ? "true" : "false");
}
