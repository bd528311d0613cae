#include "wasi/wave.h"

#include <stdlib.h>

struct wit_type *wit_type_new(wasmtime_component_valkind_t kind)
{
    struct wit_type *type = mem_alloc(sizeof(*type));
    type->kind = kind;
    return type;
}

void wit_type_add(struct wit_type *type, const char *name, size_t length, struct wit_type *member)
{
    vec_push(&type->members, (struct wit_member){str_copy_n(name, length), member});
}

void wit_type_free(struct wit_type *type)
{
    if (type == NULL)
        return;
    vec_each (member, &type->members) {
        free(member->name);
        wit_type_free(member->type);
    }
    free(type->members.items);
    free(type);
}

void wave_arguments_free(struct wave_arguments *arguments)
{
    vec_each (block, &arguments->blocks)
        free(*block);
    free(arguments->blocks.items);
    *arguments = (struct wave_arguments){0};
}

void wave_add_character(struct text *text, uint32_t c)
{
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = c >= 0x10000 ? 3 : c >= 0x800 ? 2 : c >= 0x80;
    uint8_t bytes[4];
    for (unsigned i = more; i > 0; i--, c >>= 6)
        bytes[i] = 0x80 | (c & 0x3f);
    bytes[0] = (uint8_t)(lead[more] | c);
    text_add_n(text, bytes, more + 1);
}
