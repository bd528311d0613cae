#include "wasi/exports.h"

#include <string.h>

typedef wasmtime_component_valtype_t valtype;

static struct wit_type *convert(valtype *type);

static void add_member(struct wit_type *to, const char *name, bool typed, valtype *type)
{
    wit_type_add(to, name, strlen(name), typed ? convert(type) : NULL);
}

/* Adds the member at `index` of a type that has any number of them. False after the last. */
static bool add_nth(struct wit_type *to, const valtype *from, size_t index)
{
    const char *name = "";
    size_t length = 0;
    valtype type;
    bool typed = to->kind == WASMTIME_COMPONENT_RECORD || to->kind == WASMTIME_COMPONENT_TUPLE;
    bool found = false;
    if (to->kind == WASMTIME_COMPONENT_RECORD)
        found =
            wasmtime_component_record_type_field_nth(from->of.record, index, &name, &length, &type);
    else if (to->kind == WASMTIME_COMPONENT_TUPLE)
        found = wasmtime_component_tuple_type_types_nth(from->of.tuple, index, &type);
    else if (to->kind == WASMTIME_COMPONENT_VARIANT)
        found = wasmtime_component_variant_type_case_nth(from->of.variant, index, &name, &length,
                                                         &typed, &type);
    else if (to->kind == WASMTIME_COMPONENT_ENUM)
        found = wasmtime_component_enum_type_names_nth(from->of.enum_, index, &name, &length);
    else if (to->kind == WASMTIME_COMPONENT_FLAGS)
        found = wasmtime_component_flags_type_names_nth(from->of.flags, index, &name, &length);
    if (found)
        wit_type_add(to, name, length, typed ? convert(&type) : NULL);
    return found;
}

/* Takes over `type`. */
static struct wit_type *convert(valtype *type)
{
#define KIND(name) [WASMTIME_COMPONENT_VALTYPE_##name] = WASMTIME_COMPONENT_##name
    static const wasmtime_component_valkind_t kinds[] = {
        KIND(BOOL),   KIND(S8),     KIND(S16),    KIND(S32),   KIND(S64),     KIND(U8),
        KIND(U16),    KIND(U32),    KIND(U64),    KIND(F32),   KIND(F64),     KIND(CHAR),
        KIND(STRING), KIND(LIST),   KIND(RECORD), KIND(TUPLE), KIND(VARIANT), KIND(ENUM),
        KIND(OPTION), KIND(RESULT), KIND(FLAGS),
    };
#undef KIND
    struct wit_type *to = wit_type_new(type->kind < COUNT_OF(kinds) ? kinds[type->kind]
                                                                    : WASMTIME_COMPONENT_RESOURCE);
    valtype inner;
    if (to->kind == WASMTIME_COMPONENT_LIST) {
        wasmtime_component_list_type_element(type->of.list, &inner);
        add_member(to, "", true, &inner);
    } else if (to->kind == WASMTIME_COMPONENT_OPTION) {
        wasmtime_component_option_type_ty(type->of.option, &inner);
        add_member(to, "none", false, NULL);
        add_member(to, "some", true, &inner);
    } else if (to->kind == WASMTIME_COMPONENT_RESULT) {
        add_member(to, "ok", wasmtime_component_result_type_ok(type->of.result, &inner), &inner);
        add_member(to, "err", wasmtime_component_result_type_err(type->of.result, &inner), &inner);
    }
    while (add_nth(to, type, to->members.count)) {
    }
    wasmtime_component_valtype_delete(type);
    return to;
}

struct search {
    const struct guest *guest;
    const char *wanted;
    struct export *export;
    /* Full names. */
    struct strlist functions;
    struct strlist matches;
};

static bool is_named(const char *interface, const char *function, const char *wanted)
{
    if (wanted == NULL)
        return str_after(interface, "wasi:cli/run@0.2.") && str_equal(function, "run");
    const char *hash = strrchr(wanted, '#');
    if (hash == NULL || !str_equal(hash + 1, function))
        return str_equal(wanted, function);
    AUTO_FREE char *given = str_copy_n(wanted, (size_t)(hash - wanted));
    AUTO_FREE char *plain = str_copy_n(interface, strcspn(interface, "@"));
    const char *slash = strrchr(plain, '/');
    return str_equal(given, interface) || str_equal(given, plain) ||
           (slash != NULL && str_equal(given, slash + 1));
}

static void choose(struct search *search, const char *interface, const char *function,
                   const wasmtime_component_func_type_t *type)
{
    const wasmtime_component_t *component = search->guest->component;
    struct export *export = search->export;
    wasmtime_component_export_index_t *parent =
        wasmtime_component_get_export_index(component, NULL, interface, strlen(interface));
    export->index =
        wasmtime_component_get_export_index(component, parent, function, strlen(function));
    if (parent != NULL)
        wasmtime_component_export_index_delete(parent);

    export->name = str_copy(function);
    const char *name;
    size_t length;
    valtype value;
    for (size_t i = 0; wasmtime_component_func_type_param_nth(type, i, &name, &length, &value); i++)
        wit_type_add(export->parameters, name, length, convert(&value));
    export->result_count = wasmtime_component_func_type_result(type, &value);
    if (export->result_count > 0)
        wasmtime_component_valtype_delete(&value);
}

/* Takes over `export`, which is at the top if `interface` is "". */
static void visit(struct search *search, const char *interface, const char *bytes, size_t length,
                  wasmtime_component_extern_t *export)
{
    AUTO_FREE char *name = str_copy_n(bytes, length);
    wasmtime_component_item_t item;
    wasmtime_component_extern_type(export, &item);
    if (item.kind == WASMTIME_COMPONENT_ITEM_COMPONENT_FUNC) {
        AUTO_FREE char *full = str_format("%s#%s", interface, name);
        strlist_add(&search->functions, full);
        if (is_named(interface, name, search->wanted)) {
            strlist_add(&search->matches, full);
            if (search->matches.count == 1)
                choose(search, interface, name, item.of.component_func);
        }
    } else if (item.kind == WASMTIME_COMPONENT_ITEM_COMPONENT_INSTANCE && *interface == '\0') {
        wasmtime_component_extern_t *inner;
        for (size_t i = 0; wasmtime_component_instance_type_export_nth(
                 item.of.component_instance, search->guest->engine, i, &bytes, &length, &inner);
             i++)
            visit(search, name, bytes, length, inner);
    }
    wasmtime_component_item_delete(&item);
    wasmtime_component_extern_delete(export);
}

static void search_component(struct search *search)
{
    wasmtime_component_type_t *type = wasmtime_component_type(search->guest->component);
    const char *name;
    size_t length;
    wasmtime_component_extern_t *export;
    for (size_t i = 0; wasmtime_component_type_export_nth(type, search->guest->engine, i, &name,
                                                          &length, &export);
         i++)
        visit(search, "", name, length, export);
    wasmtime_component_type_delete(type);
}

/* Wasmtime's older type interface aborts on anything but the first WebAssembly's types. */
static wasmtime_component_valkind_t core_kind(const wasm_valtype_t *type)
{
    static const wasmtime_component_valkind_t kinds[] = {
        [WASMTIME_VALTYPE_KIND_I32] = WASMTIME_COMPONENT_S32,
        [WASMTIME_VALTYPE_KIND_I64] = WASMTIME_COMPONENT_S64,
        [WASMTIME_VALTYPE_KIND_F32] = WASMTIME_COMPONENT_F32,
        [WASMTIME_VALTYPE_KIND_F64] = WASMTIME_COMPONENT_F64,
    };
    wasmtime_valtype_t full;
    wasmtime_valtype_new(type, &full);
    wasmtime_component_valkind_t kind =
        full.kind < COUNT_OF(kinds) ? kinds[full.kind] : WASMTIME_COMPONENT_RESOURCE;
    wasmtime_valtype_delete(&full);
    return kind;
}

static void search_module(struct search *search)
{
    struct export *export = search->export;
    wasm_exporttype_vec_t all;
    wasmtime_module_exports(search->guest->module, &all);
    for (size_t i = 0; i < all.size; i++) {
        const wasm_functype_t *type =
            wasm_externtype_as_functype_const(wasm_exporttype_type(all.data[i]));
        if (type == NULL)
            continue;
        const wasm_name_t *bytes = wasm_exporttype_name(all.data[i]);
        AUTO_FREE char *name = str_copy_n(bytes->size ? bytes->data : "", bytes->size);
        strlist_add(&search->functions, name);
        if (strlen(name) != bytes->size ||
            !str_equal(name, search->wanted ? search->wanted : "_start"))
            continue;
        strlist_add(&search->matches, name);
        export->name = str_copy(name);
        const wasm_valtype_vec_t *parameters = wasm_functype_params(type);
        for (size_t n = 0; n < parameters->size; n++)
            wit_type_add(export->parameters, "", 0, wit_type_new(core_kind(parameters->data[n])));
        export->result_count = wasm_functype_results(type)->size;
    }
    wasm_exporttype_vec_delete(&all);
}

static void advise_names(struct error *error, const char *lead, const struct strlist *names)
{
    AUTO_TEXT struct text list = {0};
    for (size_t i = 0; i < names->count && i < 8; i++)
        text_addf(&list, "%s%s", i ? ", " : "", names->items[i]);
    if (names->count > 0)
        error_advise(error, "%s %s%s", lead, list.data, names->count > 8 ? " and more" : "");
}

int export_find(const struct guest *guest, const char *wanted, struct export *export,
                struct error *error)
{
    *export = (struct export){.parameters = wit_type_new(WASMTIME_COMPONENT_TUPLE)};
    struct search search = {.guest = guest, .wanted = wanted, .export = export};
    if (guest->module != NULL)
        search_module(&search);
    else
        search_component(&search);
    AUTO_STRLIST struct strlist functions = search.functions;
    AUTO_STRLIST struct strlist matches = search.matches;

    if (wanted == NULL && (matches.count == 0 || export->parameters->members.count > 0)) {
        error_set(error, "it is not a command, for it exports no %s",
                  guest->module ? "_start()" : "wasi:cli/run of WASI 0.2");
        advise_names(error, "--invoke can call", &functions);
    } else if (matches.count == 0) {
        error_set(error, "it exports no function %s", wanted);
        advise_names(error, "it has", &functions);
    } else if (matches.count > 1 && wanted != NULL) {
        error_set(error, "it exports %s more than once", wanted);
        advise_names(error, "name one of", &matches);
    } else {
        return 0;
    }
    return -1;
}
