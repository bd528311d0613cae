/* Binary files, and telling WebAssembly by its first bytes. Needs no Wasmtime. */
#pragma once

#include "base/text.h"

enum binary_kind {
    BINARY_OTHER,
    /* A core module, which speaks WASI preview 1. */
    BINARY_MODULE,
    BINARY_COMPONENT,
};

enum binary_kind binary_kind_of(const void *bytes, size_t length);
/* Whether a path names a regular file that starts like a module or a component. */
bool binary_is_wasm(const char *path);
/* Whether Go's linker made it, which puts its build id first. */
bool binary_is_go(const struct text *binary);
/* Like read_all into an empty text, but in one piece where the size is known. Sets errno only. */
MUST_CHECK int binary_read(int fd, struct text *contents);
