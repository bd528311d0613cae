/*
 * Why an exec failed. The kernel opens the program, its #! interpreter and the ELF loader, and
 * gives one errno for all three; this finds the one at fault.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/*
 * `code` is execve's errno. With `in_view`, under nswrap, a missing file may only lack a grant.
 * `key` is what exec_set_key describes.
 */
void loader_explain(const char *path, int code, bool in_view, const uint64_t key[2],
                    struct error *error);
/* The #! interpreter or ELF loader that a program names, or NULL. The caller frees it. */
char *loader_next(const char *path);
/* Whether a program is a script, or names a dynamic loader. */
bool loader_is_needed(const char *path);
/* Whether a file starts like a script rather than a binary. Keeps errno. */
bool loader_is_text(const char *path);
