/*
 * An image's documents, apart by NULs. The first is index.json, or manifest.json if it is an array.
 * In each, @ stands for the digest of the next one, and # for its path.
 */
#include <stdlib.h>
#include <string.h>

#include "image/manifest.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    DOCUMENTS = 6
};

struct input {
    struct documents documents;
    struct text texts[DOCUMENTS];
    struct digest digests[DOCUMENTS + 1];
};

/* Other single bytes stand for the words that a fuzzer would be slow to find inside json-c. */
static const char *const words[] = {
    "{\"manifests\":[{\"digest\":\"",
    "{\"config\":{\"digest\":\"",
    "[{\"Config\":\"",
    "\"layers\":[{\"digest\":\"",
    "\"Layers\":[\"",
    "{\"rootfs\":{\"diff_ids\":[\"",
    "\"config\":{\"Env\":[\"",
    "\"platform\":{\"os\":\"",
    "\"architecture\":\"",
    "\"}]}",
    "\"}}",
    "\"]}}",
    "\"}]",
    "\"},",
    "\",",
    "\"WorkingDir\":\"",
    "{\"rootfs\":{}}",
};

static int read_document(struct documents *documents, const char *path, struct text *contents,
                         struct error *error)
{
    (void)error;
    const struct input *input = (struct input *)documents;
    const char *first = *text_string(&input->texts[0]) == '[' ? "manifest.json" : "index.json";
    for (size_t i = 0; i < DOCUMENTS; i++) {
        if (i == 0 ? str_equal(path, first) : strstr(path, input->digests[i].hex) != NULL) {
            text_add(contents, text_string(&input->texts[i]));
            return 1;
        }
    }
    return 0;
}

static void expand(const char *source, const struct digest *next, struct text *text)
{
    for (; *source != '\0'; source++) {
        if (*source == '@' || *source == '#')
            text_addf(text, "%s%s", *source == '@' ? DIGEST_PREFIX : "blobs/sha256/", next->hex);
        else if ((uint8_t)*source >= 0x80)
            text_add(text, words[(uint8_t)*source % COUNT_OF(words)]);
        else
            text_add_n(text, source, 1);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *copy = mem_alloc(size + DOCUMENTS);
    const char *sources[DOCUMENTS] = {memcpy(copy, data, size)};
    for (size_t i = 1; i < DOCUMENTS; i++)
        sources[i] = sources[i - 1] + strlen(sources[i - 1]) + 1;
    struct input input = {{read_document}};
    for (size_t i = DOCUMENTS; i-- > 0;) {
        expand(sources[i], &input.digests[i + 1], &input.texts[i]);
        input.digests[i] = digest_of(text_string(&input.texts[i]), input.texts[i].length);
    }

    struct error error;
    AUTO_MANIFEST struct manifest manifest = {0};
    if (manifest_load(&input.documents, &manifest, &error) == 0) {
        vec_each (layer, &manifest.layers) {
            if (!digest_starts(layer->uncompressed.hex))
                abort();
        }
    }
    for (size_t i = 0; i < DOCUMENTS; i++)
        text_free(&input.texts[i]);
    return 0;
}
