/* What rootfsmk needs to know of bzImage and ELF files. Pure; results point into the input. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

bool is_bzimage(struct cursor file);

/* The compressed kernel inside a bzImage. */
MUST_CHECK int bzimage_payload(struct cursor file, struct cursor *payload, struct error *error);
/* Checks that a file is a whole x86-64 kernel. Gives its release, which the caller frees. */
char *vmlinux_release(struct cursor file, struct error *error);
/* The value of a key in a module's .modinfo, or NULL. */
const char *module_info(struct cursor file, const char *key);
/* Whether a program is an ELF file that needs no loader. */
bool is_static_program(struct cursor file);
