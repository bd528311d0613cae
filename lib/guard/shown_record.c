#include "guard/shown_record.h"

#include <inttypes.h>
#include <string.h>

#include "settings/git.h"

#define RECORD "# cordon showed: "

static const char digits[] = "0123456789abcdef";

/* In hexadecimal, so that a sed or a grep that is meant for a setting does not find it twice. */
void shown_add_record(const char *name, const struct text *seen, struct text *file)
{
    const uint64_t check =
        hash_bytes(name, strlen(name)) ^ hash_bytes(text_string(seen), seen->length);
    text_add(file, RECORD);
    for (size_t i = 0; i < seen->length; i++) {
        const uint8_t byte = (uint8_t)seen->data[i];
        text_add_n(file, (char[]){digits[byte >> 4], digits[byte & 15]}, 2);
    }
    text_addf(file, " %016" PRIx64 "\n", check);
}

bool shown_may_have_record(const char *head, size_t length)
{
    return length >= strlen(RECORD) && memcmp(head, RECORD, strlen(RECORD)) == 0;
}

bool shown_split(const char *name, const struct text *file, struct text *seen, struct text *rest)
{
    const char *next = str_after(text_string(file), RECORD);
    if (next == NULL)
        return false;
    AUTO_TEXT struct text decoded = {0};
    for (size_t pairs = strspn(next, digits) / 2; pairs > 0; pairs--, next += 2) {
        const long byte =
            16 * (strchr(digits, next[0]) - digits) + strchr(digits, next[1]) - digits;
        text_add_n(&decoded, &(uint8_t){(uint8_t)byte}, 1);
    }
    AUTO_TEXT struct text record = {0};
    shown_add_record(name, &decoded, &record);
    if (str_after(file->data, record.data) == NULL)
        return false;
    text_add_n(seen, text_string(&decoded), decoded.length);
    text_add_n(rest, file->data + record.length, file->length - record.length);
    return true;
}

bool shown_merge(const char *name, const struct text *own, const struct text *newer,
                 struct text *merged)
{
    AUTO_TEXT struct text seen = {0};
    AUTO_TEXT struct text made = {0};
    AUTO_TEXT struct text host = {0};
    AUTO_TEXT struct text rest = {0};
    AUTO_STRLIST struct strlist dropped = {0};
    if (!shown_split(name, own, &seen, &made) || !shown_split(name, newer, &host, &rest))
        return false;
    shown_add_record(name, &host, merged);
    git_settings_merge(&(struct git_merge){seen.data, made.data, host.data, .trusting = true},
                       merged, &dropped);
    return true;
}
