/* Reading JSON in which anything may be missing or of another type. */
#pragma once

#include <json.h>

#include "base/error.h"

void document_release(json_object **object);
#define AUTO_DOCUMENT __attribute__((cleanup(document_release)))

/* NULL unless the object has this member, of this type. */
json_object *document_member(const json_object *object, const char *key, json_type type);
/* These two give "" for anything but a string. */
const char *document_text(json_object *value);
const char *document_string(const json_object *object, const char *key);
/* 0 for anything but an array. */
size_t document_length(const json_object *array);
/* Leaves NULL for a file that is missing, empty or out of reach. */
MUST_CHECK int document_load(const char *path, json_object **object, struct error *error);
