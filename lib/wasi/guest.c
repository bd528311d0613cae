#include "wasi/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "wasi/binary.h"
#include "wasi/wall.h"

enum {
    CACHE_BYTES = 1 << 30,
    /* Wasmtime's default. */
    GUEST_STACK_BYTES = 512 << 10,
    /* Beyond the time limit, or a short one would never let a large program reach the cache. */
    COMPILE_ALLOWANCE_MS = 60 * 1000,
};

int guest_read(const struct guest *guest, struct text *binary, struct ending *ending)
{
    AUTO_CLOSE int fd = open(guest->path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || binary_read(fd, binary) < 0) {
        int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
        error_set_errno(&ending->error, "cannot read %s", guest->path);
        return ending_fail(ending, status);
    }
    if (binary_kind_of(binary->data, binary->length) != BINARY_OTHER)
        return 0;
    error_set(&ending->error, "cannot run %s: it is not a WebAssembly binary", guest->path);
    const char *start = text_string(binary) + strspn(text_string(binary), " \t\r\n");
    if (str_after(start, "(module") || str_after(start, "(component") || str_after(start, ";;"))
        error_advise(&ending->error, "wat2wasm or wasm-tools makes one of the text format");
    return ending_fail(ending, EXIT_CANNOT_EXECUTE);
}

static void make_engine(struct guest *guest)
{
    wasm_config_t *config = wasm_config_new();
    wasmtime_config_consume_fuel_set(config, guest->limits.fuel != 0);
    wasmtime_config_epoch_interruption_set(config, guest->limits.interruptible);
    /* Only native debuggers use unwind tables, and only WASI 0.3 concurrency. Both cost time. */
    wasmtime_config_native_unwind_info_set(config, false);
    wasmtime_config_wasm_component_model_async_set(config, false);
    wasmtime_config_concurrency_support_set(config, false);
    /* The guest runs on this thread's stack, and has to trap before that ends. */
    struct rlimit stack;
    if (getrlimit(RLIMIT_STACK, &stack) == 0 && stack.rlim_cur < 2 * GUEST_STACK_BYTES)
        wasmtime_config_max_wasm_stack_set(config, stack.rlim_cur / 2);
    guest->memories.limit = guest->limits.memory ? guest->limits.memory : UINT64_MAX;
    memories_configure(&guest->memories, config);
    guest->engine = wasm_engine_new_with_config(config);
}

static wasmtime_error_t *translate(wasm_engine_t *engine, const struct text *binary,
                                   wasm_byte_vec_t *code)
{
    const uint8_t *bytes = (const uint8_t *)binary->data;
    wasmtime_error_t *failure;
    if (binary_kind_of(bytes, binary->length) == BINARY_MODULE) {
        wasmtime_module_t *module;
        failure = wasmtime_module_new(engine, bytes, binary->length, &module);
        return failure ? failure : wasmtime_module_serialize(module, code);
    }
    wasmtime_component_t *component;
    failure = wasmtime_component_new(engine, bytes, binary->length, &component);
    return failure ? failure : wasmtime_component_serialize(component, code);
}

/* Leaves the code in `output`, or else the error's text. Returns the exit status. */
static int compiler_main(const struct guest *guest, const struct text *binary,
                         struct best_effort *effort, int output)
{
    struct error error;
    wasm_byte_vec_t code = {0};
    int status = EXIT_REFUSED;
    if (wall_raise_for_compiler(output, effort, &error) == 0) {
        if (error_from_wasmtime(&error, translate(guest->engine, binary, &code), DETAIL_ALL) == 0)
            return write_all(output, code.data, code.size) < 0;
        error_prefix(&error, "cannot compile %s", guest->path);
        status = EXIT_CANNOT_EXECUTE;
    }
    write_all(output, error.text, strlen(error.text));
    return status;
}

static int await_compiler(const struct guest *guest, struct child *child, struct ending *ending)
{
    uint64_t timeout = guest->limits.timeout_ms;
    bool ended = child_wait(child, timeout ? (int)MIN(timeout, INT_MAX - COMPILE_ALLOWANCE_MS) +
                                                 COMPILE_ALLOWANCE_MS
                                           : -1);
    if (!ended) {
        kill(child->pid, SIGKILL);
        child_wait(child, -1);
        *ending = (struct ending){
            .outcome = OUTCOME_TIME_LIMIT, .status = EXIT_TIME_LIMIT, .cause = "timeout"};
        return fail(&ending->error, "cannot compile %s: the time limit is over", guest->path);
    }
    cleanup_close(&child->signals);
    if (child_restore_signals(child, &ending->error) < 0)
        return ending_fail(ending, EXIT_REFUSED);
    if (!WIFSIGNALED(child->wait_status))
        return 0;
    /* These were meant for this process, which only passed them on. */
    int signal = WTERMSIG(child->wait_status);
    if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT)
        raise(signal);
    error_set(&ending->error, "cannot compile %s: the compiler died: %s", guest->path,
              strsignal(signal));
    return ending_fail(ending, EXIT_REFUSED);
}

static int compile(const struct guest *guest, const struct text *binary, struct best_effort *effort,
                   struct text *code, struct ending *ending)
{
    struct error *error = &ending->error;
    AUTO_CLOSE int output = memfd_create("code", MFD_CLOEXEC);
    struct child child = {.pid = -1};
    pid_t pid =
        output < 0 ? fail_errno(error, "cannot make a file in memory") : child_fork(&child, error);
    if (pid == 0)
        _exit(compiler_main(guest, binary, effort, output));
    if (child.pid == 0) {
        write_all(output, error->text, strlen(error->text));
        _exit(EXIT_REFUSED);
    }
    if (pid < 0)
        return ending_fail(ending, EXIT_REFUSED);
    if (await_compiler(guest, &child, ending) < 0)
        return -1;

    if (lseek(output, 0, SEEK_SET) < 0 || binary_read(output, code) < 0) {
        error_set_errno(error, "cannot read the compiled code");
        return ending_fail(ending, EXIT_REFUSED);
    }
    int status = WEXITSTATUS(child.wait_status);
    if (status == 0)
        return 0;
    if (status != EXIT_REFUSED && status != EXIT_CANNOT_EXECUTE)
        error_set(error, "cannot compile %s: there is no room for the code", guest->path);
    else
        error_set(error, "%s", text_string(code));
    return ending_fail(ending, status == EXIT_CANNOT_EXECUTE ? status : EXIT_REFUSED);
}

static int adopt(struct guest *guest, const struct text *binary, const struct text *code,
                 struct error *error)
{
    const uint8_t *bytes = (const uint8_t *)text_string(code);
    wasmtime_error_t *failure =
        binary_kind_of(binary->data, binary->length) == BINARY_MODULE
            ? wasmtime_module_deserialize(guest->engine, bytes, code->length, &guest->module)
            : wasmtime_component_deserialize(guest->engine, bytes, code->length, &guest->component);
    return error_from_wasmtime(error, failure, DETAIL_ALL);
}

int guest_load(struct guest *guest, const struct text *binary, const struct cache *cache,
               struct best_effort *effort, struct ending *ending)
{
    make_engine(guest);
    AUTO_FREE char *variant =
        str_format("%s%s%s", WASMTIME_VERSION, guest->limits.fuel ? "-fuel" : "",
                   guest->limits.interruptible ? "-epoch" : "");
    AUTO_FREE char *name = cache_name(binary, variant);
    AUTO_TEXT struct text code = {0};
    /* Wasmtime turns down code for another processor, or from other settings. */
    guest->cached =
        cache_find(cache, name, &code) && adopt(guest, binary, &code, &ending->error) == 0;
    if (guest->cached)
        return 0;

    text_free(&code);
    if (compile(guest, binary, effort, &code, ending) < 0)
        return -1;
    if (adopt(guest, binary, &code, &ending->error) < 0) {
        error_prefix(&ending->error, "cannot load %s", guest->path);
        return ending_fail(ending, EXIT_REFUSED);
    }
    cache_store(cache, name, &code, CACHE_BYTES);
    return 0;
}
