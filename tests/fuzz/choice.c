/* A registry's answers, apart by NULs, in the order in which they are asked for. */
#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"
#include "pull/choice.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct answers {
    struct repository repository;
    struct cursor rest;
};

static int get(struct repository *repository, const char *path, const struct digest *digest,
               struct text *contents, struct error *error)
{
    if (!str_equal(path, "manifests/latest") &&
        (!digest_starts(digest->hex) || !str_equal(strchr(path, ':') + 1, digest->hex)))
        abort();
    const char *answer = cursor_string(&((struct answers *)repository)->rest);
    if (answer == NULL)
        return fail(error, "there is no more");
    text_add(contents, answer);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct answers answers = {{get}, cursor_over(data, size)};
    AUTO_CHOICE struct choice choice = {0};
    if (choice_make(&answers.repository, "latest", &choice, &error) < 0)
        return 0;
    vec_each (layer, &choice.layers) {
        if (!digest_starts(layer->digest.hex))
            abort();
    }
    return 0;
}
