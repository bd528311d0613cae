#include "wasi/world.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cursor.h"
#include "wasi/binary.h"
#include "wasi/ending.h"

/* WASI's strings are Unicode. */
static bool is_utf8(const char *string)
{
    struct cursor rest = cursor_over(string, strlen(string));
    while (rest.left > 0 && !rest.overrun)
        cursor_character(&rest);
    return !rest.overrun;
}

int world_prepare(struct world *world, struct plan *plan, const struct text *binary,
                  struct error *error)
{
    vec_each (variable, &plan->variables) {
        size_t length = strcspn(*variable, "=");
        if (!is_utf8(*variable))
            return fail(error, "cannot pass %.*s: WASI takes only UTF-8", (int)length, *variable);
        strlist_adopt(&world->names, str_copy_n(*variable, length));
        strlist_add(&world->values, *variable + length + 1);
    }
    /* Without PWD, Go takes the first directory that it is handed for the working directory. */
    const char *here = plan->places.directory;
    if (binary_is_go(binary) && world->layout->preopens.count > 0 && is_utf8(here) &&
        !strlist_has(&world->names, "PWD")) {
        strlist_add(&world->names, "PWD");
        strlist_add(&world->values, here);
    }

    /* A guest that broke out of Wasmtime would find the rest in memory. */
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++)
        explicit_bzero(*entry, strlen(*entry));
    /* Wasmtime's I/O would start a thread for each core, to serve a guest that has one. */
    if (clearenv() != 0 || setenv("TOKIO_WORKER_THREADS", "1", 1) < 0)
        return fail_errno(error, "cannot clear the environment");
    return 0;
}

static int configure(const struct world *world, const struct strlist *argv, wasi_config_t *config,
                     struct error *error)
{
    if (!wasi_config_set_argv(config, argv->count, (const char **)argv->items))
        return fail(error, "cannot pass the arguments: WASI takes only UTF-8");
    if (!wasi_config_set_env(config, world->names.count, (const char **)world->names.items,
                             (const char **)world->values.items))
        return fail(error, "cannot pass the variables");
    if (world->has_stdin)
        wasi_config_inherit_stdin(config);
    wasi_config_inherit_stdout(config);
    wasi_config_inherit_stderr(config);
    vec_each (preopen, &world->layout->preopens) {
        /* Not by its path, where an earlier instance may have put a link. */
        if (fchdir(preopen->fd) < 0)
            return fail_errno(error, "cannot grant %s", preopen->path);
        /* A guest cannot spell a name that is not UTF-8, but may well use another. */
        if (is_utf8(preopen->name) &&
            !wasi_config_preopen_dir(config, ".", preopen->name, preopen->writable))
            return fail_errno(error, "cannot grant %s", preopen->path);
    }
    return 0;
}

int world_give(const struct world *world, const struct strlist *argv, wasmtime_context_t *context,
               struct error *error)
{
    wasi_config_t *config = wasi_config_new();
    if (configure(world, argv, config, error) == 0)
        return error_from_wasmtime(error, wasmtime_context_set_wasi(context, config), DETAIL_ALL);
    wasi_config_delete(config);
    return -1;
}
