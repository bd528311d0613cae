#include "opener/scrub.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/base64.h"

enum {
    TAIL = sizeof(uint64_t),
    /* So many bytes in a row that a secret could hold start a closer look. */
    PROBE = 4,
};

_Static_assert((size_t)SHORTEST_SECRET >= TAIL, "a spelling has a tail");

static bool is_usual(int byte)
{
    return isalnum(byte) || (byte != 0 && strchr("-_.~+/=%\\", byte) != NULL);
}

void spellings_add_exact(struct spellings *spellings, const char *real, const char *shown)
{
    struct spelling spelling = {.length = strlen(real)};
    vec_each (other, &spellings->list) {
        if (str_equal(other->real, real))
            return;
    }
    if (spelling.length < TAIL || *shown == '\0')
        return;
    spelling.real = str_copy(real);
    spelling.shown = str_copy(real);
    for (size_t i = 0, period = strlen(shown); i < spelling.length; i++) {
        spelling.shown[i] = shown[i % period];
        spellings->can_hold[(uint8_t)real[i]] = true;
    }
    memcpy(&spelling.tail, real + spelling.length - TAIL, TAIL);
    for (int byte = 0; byte < 0x80; byte++)
        spellings->can_hold[byte] |= is_usual(byte);
    spellings->shortest =
        MIN(spellings->list.count ? spellings->shortest : SIZE_MAX, spelling.length);
    spellings->longest = MAX(spellings->longest, spelling.length);
    vec_push(&spellings->list, spelling);
}

/* `kept` stay as they are, beside letters and digits; with NULL not even those do. */
static char *escaped(const char *string, const char *kept, const char *format)
{
    struct text text = {0};
    for (const unsigned char *c = (const unsigned char *)string; *c != '\0'; c++) {
        char digits[3];
        snprintf(digits, sizeof(digits), strchr(format, 'X') ? "%02X" : "%02x", *c);
        if (kept != NULL && (isalnum(*c) || strchr(kept, *c) != NULL))
            text_add_n(&text, c, 1);
        else
            text_addf(&text, "%s%s", *format == '%' ? "%" : "", digits);
    }
    return text_take(&text);
}

/* `changes` is pairs of a character and what it becomes, and ends in NULL. */
static char *replaced(const char *string, const char *const *changes)
{
    struct text text = {0};
    for (; *string != '\0'; string++) {
        const char *const *change = changes;
        while (*change != NULL && **change != *string)
            change += 2;
        text_add_n(&text, *change ? change[1] : string, *change ? strlen(change[1]) : 1);
    }
    return text_take(&text);
}

/* The digits that depend on the string alone, when it comes after `shift` other bytes. */
static char *in_base64(const char *string, size_t shift, bool for_urls)
{
    AUTO_TEXT struct text digits = {0};
    AUTO_FREE char *shifted = str_format("%.*s%s", (int)shift, "  ", string);
    base64_add(&digits, shifted, strlen(shifted));
    text_truncate(&digits, strlen(shifted) * 4 / 3);
    const char *const changes[] = {for_urls ? "+" : NULL, "-", "/", "_", NULL};
    return replaced(digits.data + (shift * 4 + 2) / 3, changes);
}

static void spell(const char *string, struct strlist *spelt)
{
    static const char *const changes[][11] = {
        {"\"", "\\\"", "\\", "\\\\"},
        {"\"", "\\\"", "\\", "\\\\", "/", "\\/"},
        {"\"", "\\\"", "\\", "\\\\", "&", "\\u0026", "<", "\\u003c", ">", "\\u003e"},
        {"&", "&amp;", "<", "&lt;", ">", "&gt;", "\"", "&quot;", "'", "&#39;"},
    };
    strlist_add(spelt, string);
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        strlist_adopt(spelt, replaced(string, changes[i]));
    strlist_adopt(spelt, escaped(string, "-._~", "%X"));
    strlist_adopt(spelt, escaped(string, "-._~", "%x"));
    strlist_adopt(spelt, escaped(string, "-._~/", "%X"));
    strlist_adopt(spelt, escaped(string, NULL, "x"));
    strlist_adopt(spelt, escaped(string, NULL, "X"));
    for (size_t i = 0; i < 6; i++)
        strlist_adopt(spelt, in_base64(string, i % 3, i >= 3));
}

void spellings_add(struct spellings *spellings, const char *real, const char *shown)
{
    AUTO_STRLIST struct strlist reals = {0};
    AUTO_STRLIST struct strlist showns = {0};
    spell(real, &reals);
    spell(shown, &showns);
    for (size_t i = 0; i < reals.count; i++)
        spellings_add_exact(spellings, reals.items[i], showns.items[i]);
}

void spellings_free(struct spellings *spellings)
{
    vec_each (spelling, &spellings->list) {
        free(spelling->real);
        free(spelling->shown);
    }
    free(spellings->list.items);
    *spellings = (struct spellings){0};
}

static bool replace_before(const struct spellings *spellings, char *bytes, size_t end, size_t limit)
{
    uint64_t tail;
    memcpy(&tail, bytes + end - TAIL, TAIL);
    vec_each (each, &spellings->list) {
        if (each->tail == tail && each->length <= end && end - each->length < limit &&
            CRYPTO_memcmp(bytes + end - each->length, each->real, each->length) == 0) {
            memcpy(bytes + end - each->length, each->shown, each->length);
            return true;
        }
    }
    return false;
}

/* Every spelling that ends within a stride of `end` covers the PROBE bytes before `end`. Only those
 * that start before `limit` are replaced. */
static bool replace_all(const struct spellings *spellings, char *bytes, size_t length, size_t limit)
{
    const bool *can_hold = spellings->can_hold;
    const size_t stride = spellings->shortest - PROBE + 1;
    bool found = false;
    for (size_t end = spellings->shortest; end != 0 && end <= length; end += stride) {
        const uint8_t *probe = (const uint8_t *)bytes + end - PROBE;
        if ((unsigned)can_hold[probe[0]] + can_hold[probe[1]] + can_hold[probe[2]] +
                can_hold[probe[3]] <
            PROBE)
            continue;
        for (size_t at = end; at <= length && at < end + stride && can_hold[(uint8_t)bytes[at - 1]];
             at++)
            found |= replace_before(spellings, bytes, at, limit);
    }
    return found;
}

static void replace(struct scrubber *scrubber, char *bytes, size_t length, size_t limit)
{
    scrubber->has_found |= replace_all(&scrubber->sent, bytes, length, limit);
    scrubber->has_found |= replace_all(scrubber->spellings, bytes, length, limit);
}

void scrub_in_place(struct scrubber *scrubber, char *bytes, size_t length)
{
    replace(scrubber, bytes, length, length);
}

void scrub(struct scrubber *scrubber, const void *bytes, size_t length, bool is_last,
           struct text *out)
{
    const size_t start = out->length;
    text_add_n(out, scrubber->held.data, scrubber->held.length);
    text_add_n(out, bytes, length);
    text_free(&scrubber->held);

    const size_t longest = MAX(scrubber->spellings->longest, scrubber->sent.longest);
    size_t clean = out->length;
    while (!is_last && clean > start && out->length - clean + 1 < longest &&
           scrubber->spellings->can_hold[(uint8_t)out->data[clean - 1]])
        clean--;
    /* What lies wholly in the held part may yet turn out to be inside the header that was sent. */
    replace(scrubber, out->data + start, out->length - start, clean - start);
    if (clean < out->length)
        text_add_n(&scrubber->held, out->data + clean, out->length - clean);
    text_truncate(out, clean);
}

void scrubber_free(struct scrubber *scrubber)
{
    spellings_free(&scrubber->sent);
    text_free(&scrubber->held);
}
