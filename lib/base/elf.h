/* Reading a little-endian ELF file of 64 bits. Pure; results point into the input. */
#pragma once

#include <elf.h>

#include "base/cursor.h"

/* A member of one of <elf.h>'s structures, which starts at the cursor. 0 if that ends too soon. */
#define ELF_FIELD(cursor, type, name) \
    binary_number(cursor, offsetof(type, name), sizeof(((type *)NULL)->name))

/*
 * For any binary file: a cursor over a part, or an overrun one; and a little-endian number, or 0.
 */
struct cursor binary_part(struct cursor file, uint64_t offset, uint64_t length);
uint64_t binary_number(struct cursor file, uint64_t offset, size_t size);

bool elf_has_header(struct cursor file);
/* A row of the table of segments, or of sections. */
struct cursor elf_segment_header(struct cursor file, uint64_t index);
struct cursor elf_section_header(struct cursor file, uint64_t index);
struct cursor elf_segment_bytes(struct cursor file, struct cursor header);
/*
 * Whether the file names a loader. `name` becomes that, or NULL if it lies beyond the cursor's end,
 * as it can where only a file's start was read.
 */
bool elf_find_loader(struct cursor file, const char **name);
