/* The part of a layout that needs no archive library, which cordon-pull shares. */
#include "image/layout.h"

#include <string.h>

#include "base/file.h"
#include "base/json.h"

void layout_describe(struct text *out, const char *key, const char *type,
                     const struct digest *digest, uint64_t size)
{
    AUTO_FREE char *name = str_format(DIGEST_PREFIX "%s", digest->hex);
    json_begin_object(out, key);
    json_add_string(out, "mediaType", type);
    json_add_string(out, "digest", name);
    json_add_number(out, "size", (int64_t)size);
    json_end_object(out);
}

int layout_put_blob(int directory, const struct text *contents, struct digest *digest,
                    struct error *error)
{
    *digest = digest_of(text_string(contents), contents->length);
    AUTO_FREE char *path = str_format(LAYOUT_BLOBS "/%s", digest->hex);
    return file_replace(directory, path, text_string(contents), contents->length, error);
}

int layout_write_index(int directory, const char *type, const struct digest *manifest, size_t size,
                       struct error *error)
{
    static const char marker[] = "{\"imageLayoutVersion\":\"1.0.0\"}";
    AUTO_TEXT struct text index = {0};
    json_begin_object(&index, NULL);
    json_add_number(&index, "schemaVersion", 2);
    json_begin_array(&index, "manifests");
    layout_describe(&index, NULL, type, manifest, size);
    json_end_array(&index);
    json_end_object(&index);
    if (file_replace(directory, "index.json", index.data, index.length, error) < 0 ||
        file_replace(directory, "oci-layout", marker, strlen(marker), error) < 0)
        return -1;
    return file_replace(directory, LAYOUT_DIGEST, manifest->hex, DIGEST_DIGITS, error);
}
