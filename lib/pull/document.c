#include "pull/document.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "image/manifest.h"

void document_release(json_object **object)
{
    json_object_put(*object);
}

json_object *document_member(const json_object *object, const char *key, json_type type)
{
    json_object *value = NULL;
    json_object_object_get_ex(object, key, &value);
    return json_object_is_type(value, type) ? value : NULL;
}

const char *document_text(json_object *value)
{
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

const char *document_string(const json_object *object, const char *key)
{
    return document_text(document_member(object, key, json_type_string));
}

size_t document_length(const json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

int document_load(const char *path, json_object **object, struct error *error)
{
    AUTO_TEXT struct text text = {0};
    *object = NULL;
    if (access(path, R_OK) < 0)
        return 0;
    if (file_read(AT_FDCWD, path, DOCUMENT_MOST, &text, error) < 0)
        return -1;
    if (*str_trim(text.data) == '\0')
        return 0;
    *object = json_tokener_parse(text.data);
    return *object ? 0 : fail(error, "%s is not JSON; repair or remove it", path);
}
