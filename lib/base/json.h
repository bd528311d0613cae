/*
 * Writing JSON into a text. Each call adds a member of the object that is open, or with a NULL
 * `key` an item of an array or the outermost value. The commas follow from what the text ends in.
 *
 *     json_begin_object(out, NULL);
 *     json_add_string(out, "name", name);
 *     json_end_object(out);
 */
#pragma once

#include "base/text.h"

void json_begin_object(struct text *out, const char *key);
void json_end_object(struct text *out);
void json_begin_array(struct text *out, const char *key);
void json_end_array(struct text *out);

/* A byte that is not UTF-8 becomes U+FFFD. */
void json_add_string(struct text *out, const char *key, const char *value);
void json_add_number(struct text *out, const char *key, int64_t value);
void json_add_bool(struct text *out, const char *key, bool value);
/* Begins a value of any other kind, which the caller then adds. */
void json_add_key(struct text *out, const char *key);
