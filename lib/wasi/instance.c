#include "wasi/instance.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

struct instance {
    const struct launcher *launcher;
    wasmtime_context_t *context;
    /* What stopped it, if anything did: Wasmtime gives one or the other. */
    wasmtime_error_t *failure;
    wasm_trap_t *trap;
    bool instantiated;
    bool exited;
    int status;
    struct text result;
};

/* Wasmtime's own proc_exit turns a status above 125 into an error. */
static wasm_trap_t *on_exit_call(void *unused, wasmtime_caller_t *caller,
                                 const wasmtime_val_t *args, size_t count, wasmtime_val_t *results,
                                 size_t result_count)
{
    (void)unused, (void)count, (void)results, (void)result_count;
    struct instance *instance = wasmtime_context_get_data(wasmtime_caller_context(caller));
    instance->exited = true;
    instance->status = args[0].of.i32 & 0xff;
    return wasmtime_trap_new("exit", strlen("exit"));
}

static wasmtime_error_t *link_module(struct launcher *launcher)
{
    static const char wasi[] = "wasi_snapshot_preview1";
    wasmtime_linker_t *linker = wasmtime_linker_new(launcher->guest->engine);
    wasmtime_linker_allow_shadowing(linker, true);
    wasm_functype_t *type = wasm_functype_new_1_0(wasm_valtype_new_i32());
    wasmtime_error_t *failure = wasmtime_linker_define_wasi(linker);
    if (failure == NULL)
        failure = wasmtime_linker_define_func(linker, wasi, strlen(wasi), "proc_exit",
                                              strlen("proc_exit"), type, on_exit_call, NULL, NULL);
    if (failure == NULL)
        failure = wasmtime_linker_instantiate_pre(linker, launcher->guest->module,
                                                  &launcher->linked_module);
    wasm_functype_delete(type);
    wasmtime_linker_delete(linker);
    return failure;
}

static int cannot_run(const struct guest *guest, struct ending *ending)
{
    error_prefix(&ending->error, "cannot run %s", guest->path);
    return ending_fail(ending, EXIT_CANNOT_EXECUTE);
}

int launcher_link(struct launcher *launcher, const char *function, struct ending *ending)
{
    const struct guest *guest = launcher->guest;
    launcher->invoked = function != NULL;
    if (export_find(guest, function, &launcher->export, &ending->error) < 0)
        return cannot_run(guest, ending);
    if (guest->component != NULL)
        launcher->component_linker = wasmtime_component_linker_new(guest->engine);
    wasmtime_error_t *failure =
        guest->module ? link_module(launcher)
                      : wasmtime_component_linker_add_wasip2(launcher->component_linker);
    return error_from_wasmtime(&ending->error, failure, DETAIL_ALL) ? cannot_run(guest, ending) : 0;
}

static void call_component(struct instance *instance,
                           const wasmtime_component_valtuple_t *arguments)
{
    const struct launcher *launcher = instance->launcher;
    wasmtime_component_instance_t handle;
    instance->failure = wasmtime_component_linker_instantiate(
        launcher->component_linker, instance->context, launcher->guest->component, &handle);
    instance->instantiated = instance->failure == NULL;
    if (!instance->instantiated)
        return;
    wasmtime_component_func_t function;
    wit_value result = {.kind = WASMTIME_COMPONENT_BOOL};
    if (wasmtime_component_instance_get_func(&handle, instance->context, launcher->export.index,
                                             &function))
        instance->failure =
            wasmtime_component_func_call(&function, instance->context, arguments->data,
                                         arguments->size, &result, launcher->export.result_count);
    else
        instance->failure = wasmtime_error_new("the function is not one that can be called");
    instance->status = result.kind == WASMTIME_COMPONENT_RESULT && !result.of.result.is_ok;
    if (instance->failure == NULL && launcher->invoked && launcher->export.result_count > 0)
        wave_print(&instance->result, &result);
    wasmtime_component_val_delete(&result);
}

static const struct {
    wasmtime_valkind_t core;
    wasmtime_component_valkind_t wit;
} numbers[] = {
    {WASMTIME_I32, WASMTIME_COMPONENT_S32},
    {WASMTIME_I64, WASMTIME_COMPONENT_S64},
    {WASMTIME_F32, WASMTIME_COMPONENT_F32},
    {WASMTIME_F64, WASMTIME_COMPONENT_F64},
};

/* Both unions keep a number in their first eight bytes. */
static wasmtime_val_t to_core(const wit_value *value)
{
    wasmtime_val_t core = {.of.i64 = value->of.s64};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        core.kind = numbers[i].wit == value->kind ? numbers[i].core : core.kind;
    return core;
}

static wit_value from_core(const wasmtime_val_t *core)
{
    wit_value value = {WASMTIME_COMPONENT_RESOURCE, .of.s64 = core->of.i64};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        value.kind = numbers[i].core == core->kind ? numbers[i].wit : value.kind;
    return value;
}

static bool is_stopped(const struct instance *instance)
{
    return instance->failure != NULL || instance->trap != NULL;
}

static void call_core(struct instance *instance, const wasmtime_func_t *function,
                      const wasmtime_component_valtuple_t *arguments)
{
    size_t count = instance->launcher->export.result_count;
    AUTO_FREE wasmtime_val_t *values = mem_alloc((arguments->size + count + 1) * sizeof(*values));
    wasmtime_val_t *results = values + arguments->size;
    for (size_t i = 0; i < arguments->size; i++)
        values[i] = to_core(&arguments->data[i]);
    instance->failure = wasmtime_func_call(instance->context, function, values, arguments->size,
                                           results, count, &instance->trap);
    if (is_stopped(instance) || !instance->launcher->invoked || count == 0)
        return;
    AUTO_FREE wit_value *items = mem_alloc(count * sizeof(*items));
    for (size_t i = 0; i < count; i++)
        items[i] = from_core(&results[i]);
    wit_value tuple = {WASMTIME_COMPONENT_TUPLE, .of.tuple = {count, items}};
    wave_print(&instance->result, count == 1 ? items : &tuple);
}

static void call_module(struct instance *instance, const wasmtime_component_valtuple_t *arguments)
{
    const char *name = instance->launcher->export.name;
    wasmtime_instance_t handle;
    instance->failure = wasmtime_instance_pre_instantiate(
        instance->launcher->linked_module, instance->context, &handle, &instance->trap);
    instance->instantiated = !is_stopped(instance);
    if (!instance->instantiated)
        return;
    /* A library's constructors. */
    static const char initialize[] = "_initialize";
    wasmtime_extern_t item;
    if (!str_equal(name, initialize) &&
        wasmtime_instance_export_get(instance->context, &handle, initialize, strlen(initialize),
                                     &item) &&
        item.kind == WASMTIME_EXTERN_FUNC)
        instance->failure =
            wasmtime_func_call(instance->context, &item.of.func, NULL, 0, NULL, 0, &instance->trap);
    if (!is_stopped(instance) &&
        wasmtime_instance_export_get(instance->context, &handle, name, strlen(name), &item))
        call_core(instance, &item.of.func, arguments);
}

/* Puts what stopped the instance in `error`. Returns whether the guest's own code was running. */
static bool describe(const struct instance *instance, struct error *error)
{
    wasm_message_t message;
    wasm_frame_vec_t frames;
    if (instance->trap != NULL) {
        wasm_trap_message(instance->trap, &message);
        wasm_trap_trace(instance->trap, &frames);
    } else {
        wasmtime_error_message(instance->failure, &message);
        wasmtime_error_wasm_trace(instance->failure, &frames);
    }
    bool running = instance->instantiated || frames.size > 0;
    error_from_message(error, &message, running ? DETAIL_INNERMOST : DETAIL_ALL);
    if (running) {
        const char *rest = str_after(error->text, "wasm trap: ");
        AUTO_FREE char *why = str_copy(rest ? rest : error->text);
        const wasm_name_t *name = frames.size ? wasmtime_frame_func_name(frames.data[0]) : NULL;
        if (name != NULL && name->size < 200)
            error_set(error, "trap in %.*s: %s", (int)name->size, name->data, why);
        else
            error_set(error, "trap: %s", why);
    }
    wasm_name_delete(&message);
    wasm_frame_vec_delete(&frames);
    return running;
}

static int judge(struct instance *instance, bool interrupted, struct ending *ending)
{
    const struct guest *guest = instance->launcher->guest;
    if (!is_stopped(instance) || instance->exited ||
        (instance->failure && wasmtime_error_exit_status(instance->failure, &instance->status))) {
        ending->status = instance->status;
        return 0;
    }
    uint64_t fuel = 1;
    if (guest->limits.fuel != 0 &&
        error_from_wasmtime(&ending->error, wasmtime_context_get_fuel(instance->context, &fuel),
                            DETAIL_ALL) < 0)
        return ending_fail(ending, EXIT_REFUSED);

    if (interrupted) {
        *ending = (struct ending){
            .outcome = OUTCOME_TIME_LIMIT, .status = EXIT_TIME_LIMIT, .cause = "timeout"};
        error_set(&ending->error, "stopped at the time limit");
    } else if (fuel == 0) {
        *ending = (struct ending){
            .outcome = OUTCOME_TIME_LIMIT, .status = EXIT_TIME_LIMIT, .cause = "fuel"};
        error_set(&ending->error, "stopped: all %" PRIu64 " units of fuel are used",
                  guest->limits.fuel);
    } else if (guest->memories.refused) {
        *ending = (struct ending){
            .outcome = OUTCOME_OUT_OF_MEMORY, .status = EXIT_OUT_OF_MEMORY, .cause = "memory"};
        error_set(&ending->error, "out of memory: the limit is %" PRIu64 " bytes",
                  guest->limits.memory);
    } else {
        *ending = (struct ending){.outcome = OUTCOME_SIGNAL, .status = EXIT_TRAP, .cause = "trap"};
        if (!describe(instance, &ending->error)) {
            ending->cause = NULL;
            return cannot_run(guest, ending);
        }
    }
    error_prefix(&ending->error, "%s", guest->path);
    return 0;
}

static int prepare(const struct launcher *launcher, const struct strlist *argv,
                   wasmtime_store_t *store, struct error *error)
{
    const struct limits *limits = &launcher->guest->limits;
    wasmtime_context_t *context = wasmtime_store_context(store);
    launcher->guest->memories.refused = false;
    if (limits->memory != 0)
        wasmtime_store_limiter(store, -1, (int64_t)(limits->memory / sizeof(void *)), -1, -1, -1);
    if (limits->interruptible)
        wasmtime_context_set_epoch_deadline(context, 1);
    if (limits->fuel != 0 &&
        error_from_wasmtime(error, wasmtime_context_set_fuel(context, limits->fuel), DETAIL_ALL) <
            0)
        return -1;
    if (world_give(launcher->world, argv, context, error) < 0)
        return -1;
    return watchdog_arm(launcher->watchdog, error);
}

static int run(struct instance *instance, const wasmtime_component_valtuple_t *arguments,
               struct ending *ending)
{
    if (instance->launcher->guest->module != NULL)
        call_module(instance, arguments);
    else
        call_component(instance, arguments);
    if (judge(instance, watchdog_disarm(instance->launcher->watchdog), ending) < 0)
        return -1;
    if (instance->result.length == 0)
        return 0;
    text_add(&instance->result, "\n");
    if (write_all(STDOUT_FILENO, instance->result.data, instance->result.length) == 0)
        return 0;
    error_set_errno(&ending->error, "cannot write the result");
    return ending_fail(ending, EXIT_REFUSED);
}

int instance_run(const struct launcher *launcher, const struct strlist *argv,
                 const struct wave_arguments *arguments, struct ending *ending)
{
    *ending = (struct ending){0};
    struct instance instance = {launcher};
    wasmtime_store_t *store = wasmtime_store_new(launcher->guest->engine, &instance, NULL);
    instance.context = wasmtime_store_context(store);
    int result = 0;
    if (prepare(launcher, argv, store, &ending->error) < 0)
        ending_fail(ending, EXIT_REFUSED);
    else
        result = run(&instance, &arguments->values, ending);

    text_free(&instance.result);
    if (launcher->once)
        return result;
    if (instance.failure != NULL)
        wasmtime_error_delete(instance.failure);
    if (instance.trap != NULL)
        wasm_trap_delete(instance.trap);
    wasmtime_store_delete(store);
    return result;
}
