#include "channel/request.h"

#include <inttypes.h>
#include <stdlib.h>

void request_add(struct text *request, const char *key, const char *value)
{
    text_addf(request, "%s=%s", key, value);
    text_add_n(request, "", 1);
}

void request_add_number(struct text *request, const char *key, uint64_t number)
{
    AUTO_FREE char *value = str_format("%" PRIu64, number);
    request_add(request, key, value);
}

const char *request_next(struct cursor *records, const char *key)
{
    for (const char *record; records->left > 0 && (record = cursor_string(records)) != NULL;) {
        const char *rest = str_after(record, key);
        if (rest != NULL && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

const char *request_get(const struct text *request, const char *key)
{
    struct cursor records = cursor_over(request->data, request->length);
    return request_next(&records, key);
}

uint64_t request_number(const struct text *request, const char *key)
{
    const char *value = request_get(request, key);
    return value ? strtoull(value, NULL, 10) : 0;
}
