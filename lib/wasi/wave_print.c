#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "wasi/wave.h"

static void print_character(struct text *text, uint32_t c, char quote)
{
    if (c == '\\' || c == (uint32_t)quote)
        text_addf(text, "\\%c", (char)c);
    else if (c == '\n' || c == '\r' || c == '\t')
        text_add(text, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
    else if (character_is_control(c))
        text_addf(text, "\\u{%" PRIx32 "}", c);
    else
        wave_add_character(text, c);
}

static void print_string(struct text *text, const wasm_name_t *string)
{
    text_add(text, "\"");
    for (struct cursor rest = cursor_over(string->data, string->size);
         rest.left > 0 && !rest.overrun;)
        print_character(text, cursor_character(&rest), '"');
    text_add(text, "\"");
}

/* With the fewest digits that read back as the same number. */
static void print_float(struct text *text, double number, bool single)
{
    char digits[32] = "nan";
    for (int precision = single ? 6 : 15; !isnan(number) && precision <= 17; precision++) {
        snprintf(digits, sizeof(digits), "%.*g", precision, number);
        if ((single ? strtof(digits, NULL) : strtod(digits, NULL)) == number)
            break;
    }
    text_add(text, digits);
}

static void print_case(struct text *text, const wasm_name_t *name)
{
    AUTO_FREE char *word = str_copy_n(name->data, name->size);
    if (str_list_has("true false inf nan some none ok err", ' ', word))
        text_add(text, "%");
    text_add(text, word);
}

static void print_items(struct text *text, const char *brackets, const wit_value *items,
                        size_t count)
{
    text_add_n(text, &brackets[0], 1);
    for (size_t i = 0; i < count; i++) {
        text_add(text, i ? ", " : "");
        wave_print(text, &items[i]);
    }
    text_add_n(text, &brackets[1], 1);
}

static void print_payload(struct text *text, const char *word, const wit_value *payload)
{
    text_add(text, word);
    if (payload != NULL)
        print_items(text, "()", payload, 1);
}

static void print_record(struct text *text, const wasmtime_component_valrecord_t *record)
{
    text_add(text, "{");
    for (size_t i = 0; i < record->size; i++) {
        const wasm_name_t *name = &record->data[i].name;
        text_addf(text, "%s%.*s: ", i ? ", " : "", (int)name->size, name->data);
        wave_print(text, &record->data[i].val);
    }
    text_add(text, "}");
}

static void print_flags(struct text *text, const wasmtime_component_valflags_t *flags)
{
    text_add(text, "{");
    for (size_t i = 0; i < flags->size; i++)
        text_addf(text, "%s%.*s", i ? ", " : "", (int)flags->data[i].size, flags->data[i].data);
    text_add(text, "}");
}

static bool print_integer(struct text *text, const wit_value *value)
{
    const wasmtime_component_valunion_t *of = &value->of;
    int64_t number;
    switch (value->kind) {
#define INTEGER(KIND, field)         \
    case WASMTIME_COMPONENT_##KIND:  \
        number = (int64_t)of->field; \
        break
        INTEGER(S8, s8);
        INTEGER(U8, u8);
        INTEGER(S16, s16);
        INTEGER(U16, u16);
        INTEGER(S32, s32);
        INTEGER(U32, u32);
        INTEGER(S64, s64);
#undef INTEGER
    case WASMTIME_COMPONENT_U64:
        text_addf(text, "%" PRIu64, of->u64);
        return true;
    default:
        return false;
    }
    text_addf(text, "%" PRId64, number);
    return true;
}

void wave_print(struct text *text, const wit_value *value)
{
    const wasmtime_component_valunion_t *of = &value->of;
    switch (value->kind) {
    case WASMTIME_COMPONENT_BOOL:
        text_add(text, of->boolean ? "true" : "false");
        break;
    case WASMTIME_COMPONENT_F32:
        print_float(text, of->f32, true);
        break;
    case WASMTIME_COMPONENT_F64:
        print_float(text, of->f64, false);
        break;
    case WASMTIME_COMPONENT_CHAR:
        text_add(text, "'");
        print_character(text, of->character, '\'');
        text_add(text, "'");
        break;
    case WASMTIME_COMPONENT_STRING:
        print_string(text, &of->string);
        break;
    case WASMTIME_COMPONENT_LIST:
        print_items(text, "[]", of->list.data, of->list.size);
        break;
    case WASMTIME_COMPONENT_TUPLE:
        print_items(text, "()", of->tuple.data, of->tuple.size);
        break;
    case WASMTIME_COMPONENT_RECORD:
        print_record(text, &of->record);
        break;
    case WASMTIME_COMPONENT_VARIANT:
        print_case(text, &of->variant.discriminant);
        print_payload(text, "", of->variant.val);
        break;
    case WASMTIME_COMPONENT_ENUM:
        print_case(text, &of->enumeration);
        break;
    case WASMTIME_COMPONENT_OPTION:
        print_payload(text, of->option ? "some" : "none", of->option);
        break;
    case WASMTIME_COMPONENT_RESULT:
        print_payload(text, of->result.is_ok ? "ok" : "err", of->result.val);
        break;
    case WASMTIME_COMPONENT_FLAGS:
        print_flags(text, &of->flags);
        break;
    default:
        if (!print_integer(text, value))
            text_add(text, "<resource>");
    }
}
