/* The type directs the parser, so it goes no deeper than the type does. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "wasi/wave.h"

#define DIGITS "0123456789"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "%+-."

struct parser {
    struct cursor rest;
    struct wave_arguments *arguments;
    struct error *error;
};

static int parse_value(struct parser *parser, const struct wit_type *type, wit_value *value);

static void *keep(struct parser *parser, void *block)
{
    vec_push(&parser->arguments->blocks, block);
    return block;
}

static void *allocate(struct parser *parser, size_t count, size_t size)
{
    return keep(parser, mem_alloc((count + 1) * size));
}

static wasm_name_t name_of(const struct wit_member *member)
{
    return (wasm_name_t){strlen(member->name), member->name};
}

/* How many of the next bytes are in the set. */
static size_t span(struct cursor rest, const char *set)
{
    size_t length = 0;
    for (int c; (c = (int)cursor_be(&rest, 1)) != 0 && strchr(set, c) != NULL;)
        length++;
    return length;
}

static void skip_space(struct parser *parser)
{
    cursor_take(&parser->rest, span(parser->rest, " \t\r\n"));
}

static bool accept_byte(struct cursor *rest, char c)
{
    struct cursor ahead = *rest;
    if ((char)cursor_be(&ahead, 1) != c)
        return false;
    *rest = ahead;
    return true;
}

static bool accept(struct parser *parser, char c)
{
    skip_space(parser);
    return accept_byte(&parser->rest, c);
}

static int expected(struct parser *parser, const char *what)
{
    const struct cursor *rest = &parser->rest;
    if (rest->left == 0 || rest->overrun)
        return fail(parser->error, "expected %s at the end", what);
    return fail(parser->error, "expected %s at: %.*s", what, rest->left > 20 ? 20 : (int)rest->left,
                (const char *)rest->next);
}

static int expect(struct parser *parser, char c)
{
    return accept(parser, c) ? 0 : expected(parser, (char[]){'\'', c, '\'', '\0'});
}

/* The label or number that comes next, which stays unread. The caller frees it. */
static char *peek_word(struct parser *parser)
{
    skip_space(parser);
    size_t length = span(parser->rest, WORD);
    return str_copy_n(length ? (const char *)parser->rest.next : "", length);
}

static int take_word(struct parser *parser, const char *word)
{
    cursor_take(&parser->rest, strlen(word));
    return 0;
}

/* Reads the name of one of a type's members, if one comes next. */
static const struct wit_member *accept_member(struct parser *parser, const struct wit_type *type)
{
    AUTO_FREE char *word = peek_word(parser);
    /* "%none" is a label of the user's, and "none" the option's own. */
    bool keyword =
        type->kind == WASMTIME_COMPONENT_OPTION || type->kind == WASMTIME_COMPONENT_RESULT;
    vec_each (member, &type->members) {
        if (str_equal(member->name, word + (*word == '%' && !keyword))) {
            take_word(parser, word);
            return member;
        }
    }
    return NULL;
}

static int expected_member(struct parser *parser, const struct wit_type *type)
{
    AUTO_TEXT struct text names = {0};
    vec_each (member, &type->members)
        text_addf(&names, "%s%s", names.length ? " or " : "", member->name);
    return expected(parser, text_string(&names));
}

/* Before each item of a sequence: 1 if there is one, 0 at the closing bracket, or -1. */
static int next_item(struct parser *parser, const char *brackets, size_t index)
{
    if (index == 0 && expect(parser, brackets[0]) < 0)
        return -1;
    if (index > 0 && !accept(parser, ','))
        return expect(parser, brackets[1]);
    return !accept(parser, brackets[1]);
}

static const struct integer {
    const char *description;
    unsigned bits;
    bool is_signed;
} integers[] = {
    [WASMTIME_COMPONENT_S8] = {"an s8", 8, true},    [WASMTIME_COMPONENT_U8] = {"a u8", 8},
    [WASMTIME_COMPONENT_S16] = {"an s16", 16, true}, [WASMTIME_COMPONENT_U16] = {"a u16", 16},
    [WASMTIME_COMPONENT_S32] = {"an s32", 32, true}, [WASMTIME_COMPONENT_U32] = {"a u32", 32},
    [WASMTIME_COMPONENT_S64] = {"an s64", 64, true}, [WASMTIME_COMPONENT_U64] = {"a u64", 64},
};

static int parse_integer(struct parser *parser, const struct integer *integer, wit_value *value)
{
    AUTO_FREE char *word = peek_word(parser);
    bool negative = *word == '-' && integer->is_signed;
    const char *digits = word + negative;
    errno = 0;
    uint64_t size = strtoull(digits, NULL, 10);
    uint64_t most = (UINT64_MAX >> (64 - integer->bits + integer->is_signed)) + negative;
    if (*digits == '\0' || digits[strspn(digits, DIGITS)] != '\0' || errno != 0 || size > most)
        return expected(parser, integer->description);
    /* Both of cordon's architectures are little-endian, so this sets the narrower members too. */
    value->of.u64 = negative ? 0 - size : size;
    return take_word(parser, word);
}

static int parse_float(struct parser *parser, wit_value *value)
{
    AUTO_FREE char *word = peek_word(parser);
    bool single = value->kind == WASMTIME_COMPONENT_F32;
    char *end;
    double number = single ? strtof(word, &end) : strtod(word, &end);
    bool decimal = word[strspn(word, DIGITS "+-.eE")] == '\0' && isfinite(number);
    if (end == word || *end != '\0' || !(decimal || str_list_has("nan inf -inf", ' ', word)))
        return expected(parser, single ? "an f32" : "an f64");
    if (single)
        value->of.f32 = (float)number;
    else
        value->of.f64 = number;
    return take_word(parser, word);
}

static int parse_bool(struct parser *parser, wit_value *value)
{
    AUTO_FREE char *word = peek_word(parser);
    value->of.boolean = str_equal(word, "true");
    if (!value->of.boolean && !str_equal(word, "false"))
        return expected(parser, "true or false");
    return take_word(parser, word);
}

/* What follows a backslash. */
static bool take_escape(struct cursor *rest, uint32_t *c)
{
    static const char letters[] = "'\"\\tnr";
    static const char meanings[] = "'\"\\\t\n\r";
    for (size_t i = 0; letters[i] != '\0'; i++) {
        *c = (uint32_t)meanings[i];
        if (accept_byte(rest, letters[i]))
            return true;
    }
    if (!accept_byte(rest, 'u') || !accept_byte(rest, '{'))
        return false;
    char digits[7] = {0};
    size_t length = span(*rest, DIGITS "abcdefABCDEF");
    if (length == 0 || length >= sizeof(digits))
        return false;
    memcpy(digits, cursor_take(rest, length), length);
    *c = (uint32_t)strtoul(digits, NULL, 16);
    return accept_byte(rest, '}') && *c <= 0x10ffff && (*c < 0xd800 || *c >= 0xe000);
}

static int parse_character(struct parser *parser, uint32_t *c)
{
    struct cursor ahead = parser->rest;
    if (ahead.left == 0)
        return expected(parser, "a closing quote");
    *c = cursor_character(&ahead);
    if (ahead.overrun)
        return expected(parser, "UTF-8");
    if (*c == '\\' && !take_escape(&ahead, c))
        return expected(parser, "\\n, \\r, \\t, \\\\, an escaped quote or \\u{HEX}");
    parser->rest = ahead;
    return 0;
}

static int parse_string(struct parser *parser, wasm_name_t *string)
{
    if (!accept(parser, '"'))
        return expected(parser, "a string in double quotes");
    AUTO_TEXT struct text text = {0};
    for (uint32_t c; !accept_byte(&parser->rest, '"'); wave_add_character(&text, c)) {
        if (parse_character(parser, &c) < 0)
            return -1;
    }
    string->size = text.length;
    string->data = keep(parser, text_take(&text));
    return 0;
}

static int parse_char(struct parser *parser, uint32_t *c)
{
    if (!accept(parser, '\''))
        return expected(parser, "a character in single quotes");
    if (parse_character(parser, c) < 0)
        return -1;
    return accept_byte(&parser->rest, '\'') ? 0 : expected(parser, "a closing quote");
}

static int parse_list(struct parser *parser, const struct wit_type *type, wit_value *value)
{
    VEC(wit_value) items = {0};
    int more;
    while ((more = next_item(parser, "[]", items.count)) > 0) {
        wit_value item;
        if ((more = parse_value(parser, type->members.items[0].type, &item)) < 0)
            break;
        vec_push(&items, item);
    }
    value->of.list = (wasmtime_component_vallist_t){items.count, keep(parser, items.items)};
    return more;
}

/* An option may be left out. */
static int leave_out(struct parser *parser, const struct wit_member *member, wit_value *value)
{
    if (member->type->kind != WASMTIME_COMPONENT_OPTION)
        return fail(parser->error, "%s is missing", *member->name ? member->name : "an item");
    *value = (wit_value){.kind = WASMTIME_COMPONENT_OPTION};
    return 0;
}

static int parse_member(struct parser *parser, const struct wit_member *member, wit_value *value)
{
    if (parse_value(parser, member->type, value) == 0)
        return 0;
    return *member->name ? fail_prefix(parser->error, "%s", member->name) : -1;
}

static int parse_tuple(struct parser *parser, const struct wit_type *type,
                       wasmtime_component_valtuple_t *tuple)
{
    tuple->size = type->members.count;
    tuple->data = allocate(parser, tuple->size, sizeof(*tuple->data));
    size_t i = 0;
    int more;
    for (; (more = next_item(parser, "()", i)) > 0; i++) {
        if (i == tuple->size)
            return expected(parser, "')'");
        if (parse_member(parser, &type->members.items[i], &tuple->data[i]) < 0)
            return -1;
    }
    for (; more == 0 && i < tuple->size; i++)
        more = leave_out(parser, &type->members.items[i], &tuple->data[i]);
    return more;
}

static int parse_record(struct parser *parser, const struct wit_type *type,
                        wasmtime_component_valrecord_t *record)
{
    record->size = type->members.count;
    record->data = allocate(parser, record->size, sizeof(*record->data));
    int more;
    for (size_t given = 0; (more = next_item(parser, "{}", given)) > 0; given++) {
        /* {:} leaves every field out. */
        if (given == 0 && accept(parser, ':'))
            continue;
        const struct wit_member *member = accept_member(parser, type);
        if (member == NULL)
            return expected_member(parser, type);
        wasmtime_component_valrecord_entry_t *field = &record->data[member - type->members.items];
        if (field->name.data != NULL)
            return fail(parser->error, "%s is given twice", member->name);
        field->name = name_of(member);
        if (expect(parser, ':') < 0 || parse_member(parser, member, &field->val) < 0)
            return -1;
    }
    for (size_t i = 0; more == 0 && i < record->size; i++) {
        if (record->data[i].name.data == NULL)
            more = leave_out(parser, &type->members.items[i], &record->data[i].val);
        record->data[i].name = name_of(&type->members.items[i]);
    }
    return more;
}

static int parse_flags(struct parser *parser, const struct wit_type *type,
                       wasmtime_component_valflags_t *flags)
{
    flags->data = allocate(parser, type->members.count, sizeof(*flags->data));
    int more;
    for (flags->size = 0; (more = next_item(parser, "{}", flags->size)) > 0; flags->size++) {
        const struct wit_member *member = accept_member(parser, type);
        if (member == NULL)
            return expected_member(parser, type);
        for (size_t i = 0; i < flags->size; i++) {
            if (flags->data[i].data == member->name)
                return fail(parser->error, "%s is given twice", member->name);
        }
        flags->data[flags->size] = name_of(member);
    }
    return more;
}

/* The case whose payload may stand alone: some(1) and ok(1) may be written 1. */
static const struct wit_member *implied_case(const struct wit_type *type)
{
    if (type->kind != WASMTIME_COMPONENT_OPTION && type->kind != WASMTIME_COMPONENT_RESULT)
        return NULL;
    const struct wit_member *member = &type->members.items[type->kind == WASMTIME_COMPONENT_OPTION];
    bool clear = member->type != NULL && member->type->kind != WASMTIME_COMPONENT_OPTION &&
                 member->type->kind != WASMTIME_COMPONENT_RESULT;
    return clear ? member : NULL;
}

static int parse_case(struct parser *parser, const struct wit_type *type, wit_value *value)
{
    const struct wit_member *named = accept_member(parser, type);
    const struct wit_member *member = named ? named : implied_case(type);
    if (member == NULL)
        return expected_member(parser, type);
    wit_value *payload = member->type ? allocate(parser, 0, sizeof(*payload)) : NULL;
    if (payload != NULL &&
        ((named && expect(parser, '(') < 0) || parse_value(parser, member->type, payload) < 0 ||
         (named && expect(parser, ')') < 0)))
        return -1;

    if (type->kind == WASMTIME_COMPONENT_VARIANT)
        value->of.variant = (wasmtime_component_valvariant_t){name_of(member), payload};
    else if (type->kind == WASMTIME_COMPONENT_RESULT)
        value->of.result = (wasmtime_component_valresult_t){member == type->members.items, payload};
    else if (type->kind == WASMTIME_COMPONENT_OPTION)
        value->of.option = payload;
    else
        value->of.enumeration = name_of(member);
    return 0;
}

static int parse_value(struct parser *parser, const struct wit_type *type, wit_value *value)
{
    *value = (wit_value){.kind = type->kind};
    switch (type->kind) {
    case WASMTIME_COMPONENT_BOOL:
        return parse_bool(parser, value);
    case WASMTIME_COMPONENT_F32:
    case WASMTIME_COMPONENT_F64:
        return parse_float(parser, value);
    case WASMTIME_COMPONENT_CHAR:
        return parse_char(parser, &value->of.character);
    case WASMTIME_COMPONENT_STRING:
        return parse_string(parser, &value->of.string);
    case WASMTIME_COMPONENT_LIST:
        return parse_list(parser, type, value);
    case WASMTIME_COMPONENT_TUPLE:
        return parse_tuple(parser, type, &value->of.tuple);
    case WASMTIME_COMPONENT_RECORD:
        return parse_record(parser, type, &value->of.record);
    case WASMTIME_COMPONENT_FLAGS:
        return parse_flags(parser, type, &value->of.flags);
    case WASMTIME_COMPONENT_VARIANT:
    case WASMTIME_COMPONENT_ENUM:
    case WASMTIME_COMPONENT_OPTION:
    case WASMTIME_COMPONENT_RESULT:
        return parse_case(parser, type, value);
    default:
        if (type->kind < COUNT_OF(integers))
            return parse_integer(parser, &integers[type->kind], value);
        return fail(parser->error, "a resource or a reference cannot be written as text");
    }
}

int wave_parse(const char *text, size_t length, const struct wit_type *parameters,
               struct wave_arguments *arguments, struct error *error)
{
    struct parser parser = {
        .rest = cursor_over(text, length), .arguments = arguments, .error = error};
    if (parse_tuple(&parser, parameters, &arguments->values) < 0)
        return -1;
    skip_space(&parser);
    return parser.rest.left == 0 ? 0 : expected(&parser, "nothing more");
}
