/*
 * TOML as a flat list of values, each with its whole key, however tables spell that. It checks the
 * syntax only as far as it must to tell keys from values. Does no I/O.
 */
#pragma once

#include "base/strlist.h"
#include "base/text.h"

struct toml_item {
    /* A string without quotes or escapes, or else a number, boolean or date as written. */
    char *text;
    bool is_string;
};

struct toml_value {
    struct strlist key;
    VEC(struct toml_item) items;
    bool is_array;
    /* It is in an array of tables, or is an array of more than items. `items` is incomplete. */
    bool is_nested;
    /* Not 0 in an array of tables, and the same for the values of one of them. */
    size_t table;
};

struct toml {
    VEC(struct toml_value) values;
    bool has_comment;
    bool invalid;
};

void toml_parse(const char *text, struct toml *toml);
void toml_free(struct toml *toml);
#define AUTO_TOML __attribute__((cleanup(toml_free)))

void toml_add_string(struct text *text, const char *string);
