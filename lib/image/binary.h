/* What rootfsmk needs to know of kernels and ELF files. Pure; results point into the input. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/* Whether it is a kernel that inflates itself: x86's bzImage, or EFI's zboot as arm64 has it. */
bool is_packed_kernel(struct cursor file);
/* The compressed kernel inside such a file. */
MUST_CHECK int packed_kernel_payload(struct cursor file, struct cursor *payload,
                                     struct error *error);
/* The architecture of an ELF file or of arm64's Image, as one of <elf.h>'s EM_ numbers. */
unsigned binary_machine(struct cursor file);
/*
 * Checks that a file is a whole kernel as VMMs take it: ELF for x86-64, an Image for aarch64. Gives
 * its release, which the caller frees.
 */
char *vmlinux_release(struct cursor file, struct error *error);
/* The value of a key in a module's .modinfo, or NULL. */
const char *module_info(struct cursor file, const char *key);
/* Whether a program is an ELF file that needs no loader. */
bool is_static_program(struct cursor file);
