/*
 * Values of WIT types as text, in the WebAssembly Value Encoding (WAVE):
 *
 *     true  -7  1.5  'c'  "text"  [1, 2]  (1, "a")  {line: 3}  warning  some(1)  err("no")  {a, b}
 *
 * This takes only the layout of values from Wasmtime, and calls nothing of it.
 */
#pragma once

#include <wasmtime.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/text.h"

typedef wasmtime_component_val_t wit_value;

struct wit_type {
    /* The kind of its values: WASMTIME_COMPONENT_BOOL and so on. */
    wasmtime_component_valkind_t kind;
    /*
     * Fields, cases, flags, a tuple's items, or a list's one element. An option has the cases
     * "none" and "some", and a result "ok" and "err".
     */
    VEC(struct wit_member) members;
};

struct wit_member {
    char *name;
    /* NULL for a flag, and for a case without a payload. */
    struct wit_type *type;
};

struct wit_type *wit_type_new(wasmtime_component_valkind_t kind);
/* Copies the name, and takes over `member`. */
void wit_type_add(struct wit_type *type, const char *name, size_t length, struct wit_type *member);
void wit_type_free(struct wit_type *type);

/* Parsed values, and the blocks that they point into. */
struct wave_arguments {
    wasmtime_component_valtuple_t values;
    VEC(void *) blocks;
};

void wave_arguments_free(struct wave_arguments *arguments);
#define AUTO_ARGUMENTS __attribute__((cleanup(wave_arguments_free)))

/* Parses "(A, B)" for a function's parameters, which are a tuple with named members. */
MUST_CHECK int wave_parse(const char *text, size_t length, const struct wit_type *parameters,
                          struct wave_arguments *arguments, struct error *error);
/* Adds a value on one line, safe for a terminal. */
void wave_print(struct text *text, const wit_value *value);

void wave_add_character(struct text *text, uint32_t c);
