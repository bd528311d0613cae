/* The lines of --each, as words and as WAVE. What parses must print as text that parses alike. */
#include <stdlib.h>
#include <string.h>

#include "wasi/wave.h"
#include "wasi/words.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void add(struct wit_type *type, const char *name, struct wit_type *member)
{
    wit_type_add(type, name, strlen(name), member);
}

static struct wit_type *make_type(struct cursor *recipe, unsigned depth)
{
    unsigned kinds = depth < 4 ? WASMTIME_COMPONENT_RESOURCE + 1 : WASMTIME_COMPONENT_LIST;
    struct wit_type *type = wit_type_new((uint8_t)(cursor_be(recipe, 1) % kinds));
    bool labels = type->kind == WASMTIME_COMPONENT_ENUM || type->kind == WASMTIME_COMPONENT_FLAGS;
    if (type->kind == WASMTIME_COMPONENT_LIST) {
        add(type, "", make_type(recipe, depth + 1));
    } else if (type->kind == WASMTIME_COMPONENT_OPTION) {
        add(type, "none", NULL);
        add(type, "some", make_type(recipe, depth + 1));
    } else if (type->kind > WASMTIME_COMPONENT_LIST) {
        add(type, "ok", labels ? NULL : make_type(recipe, depth + 1));
        add(type, "err", labels ? NULL : make_type(recipe, depth + 1));
    }
    return type;
}

static bool reprint(const void *bytes, size_t length, const struct wit_type *parameters,
                    struct text *printed)
{
    struct error error;
    AUTO_ARGUMENTS struct wave_arguments arguments = {0};
    if (wave_parse(bytes, length, parameters, &arguments, &error) < 0)
        return false;
    wave_print(printed, &(wit_value){WASMTIME_COMPONENT_TUPLE, .of.tuple = arguments.values});
    return true;
}

/* The first bytes choose the parameter's type. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    AUTO_STRLIST struct strlist words = {0};
    if (words_split((const char *)data, size, &words, &error) == 0 && words.count > size)
        abort();

    struct cursor input = cursor_over(data, size);
    struct wit_type *parameters = wit_type_new(WASMTIME_COMPONENT_TUPLE);
    add(parameters, "value", make_type(&input, 0));
    AUTO_TEXT struct text first = {0};
    AUTO_TEXT struct text second = {0};
    if (!input.overrun && reprint(input.next, input.left, parameters, &first) &&
        (!reprint(first.data, first.length, parameters, &second) ||
         !str_equal(first.data, second.data)))
        abort();
    wit_type_free(parameters);
    return 0;
}
