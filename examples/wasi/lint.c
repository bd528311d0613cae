/*
 * A C linter as a component. It is a command, lint.wasm FILE..., and it exports lint.wit.
 *
 * The functions that export the interface follow the component model's canonical ABI. For anything
 * larger than this, wit-bindgen writes them.
 */
#include <stdio.h>
#include <stdlib.h>

#include "rules.h"

#ifdef __wasm__
#define EXPORT(name) __attribute__((export_name(name)))

/* The host calls this for room to put a string in. */
EXPORT("cabi_realloc") void *cabi_realloc(void *block, size_t old_size, size_t align, size_t size)
{
    (void)old_size;
    (void)align;
    return realloc(block, size ? size : 1);
}

EXPORT("cordon:examples/lint#check") struct findings *check(char *source, size_t length)
{
    static struct findings result;
    result = lint_source(source, length);
    free(source);
    return &result;
}

/* The host calls this when it has copied the result. */
EXPORT("cabi_post_cordon:examples/lint#check") void check_done(struct findings *result)
{
    free(result->items);
}

/*
 * Unless something refers to it, the linker makes every export run libc's constructors. They call
 * WASI, which cabi_realloc may not do.
 */
void __wasm_call_ctors(void);
#endif

int main(int argc, char **argv)
{
#ifdef __wasm__
    __wasm_call_ctors();
#endif
    int status = 0;
    for (int i = 1; i < argc; i++) {
        struct findings found = {0};
        if (lint_file(argv[i], &found) < 0) {
            perror(argv[i]);
            status = 1;
        }
        for (size_t n = 0; n < found.count; n++) {
            const struct finding *finding = &found.items[n];
            printf("%s:%u: %s: %s\n", argv[i], finding->line, severity_name(finding),
                   finding->message);
            status |= finding->severity == ERROR;
        }
        free(found.items);
    }
    fflush(stdout);
    return status;
}
