/* A snapshot may come from anywhere, and its manifest with it. */
#include <stdlib.h>

#include "snap/manifest.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool parses(const struct text *text, struct text *again)
{
    struct error error;
    struct snap_manifest manifest;
    const bool good =
        snap_manifest_parse(cursor_over(text->data, text->length), &manifest, &error) == 0;
    if (good)
        snap_manifest_format(&manifest, again);
    snap_manifest_free(&manifest);
    return good;
}

/* Anyone can compute the sum, so the input is also tried with the right one. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct snap_manifest manifest;
    (void)!snap_manifest_parse(cursor_over(data, size), &manifest, &error);
    snap_manifest_free(&manifest);

    AUTO_TEXT struct text input = {0};
    AUTO_TEXT struct text once = {0};
    AUTO_TEXT struct text twice = {0};
    text_add_n(&input, data, size);
    snap_manifest_seal(&input);
    if (parses(&input, &once) && (!parses(&once, &twice) || !str_equal(once.data, twice.data)))
        abort();
    return 0;
}
