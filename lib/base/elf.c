#include "base/elf.h"

#include <string.h>

struct cursor binary_part(struct cursor file, uint64_t offset, uint64_t length)
{
    cursor_take(&file, offset);
    return cursor_slice(&file, length);
}

uint64_t binary_number(struct cursor file, uint64_t offset, size_t size)
{
    struct cursor field = binary_part(file, offset, size);
    return cursor_le(&field, size);
}

bool elf_has_header(struct cursor file)
{
    const uint8_t *header = cursor_take(&file, sizeof(Elf64_Ehdr));
    return header != NULL && memcmp(header, ELFMAG, SELFMAG) == 0 &&
           header[EI_CLASS] == ELFCLASS64 && header[EI_DATA] == ELFDATA2LSB;
}

static struct cursor table_row(struct cursor file, uint64_t table, uint64_t index, size_t size)
{
    return binary_part(binary_part(file, table, (index + 1) * size), index * size, size);
}

struct cursor elf_segment_header(struct cursor file, uint64_t index)
{
    return table_row(file, ELF_FIELD(file, Elf64_Ehdr, e_phoff), index, sizeof(Elf64_Phdr));
}

struct cursor elf_section_header(struct cursor file, uint64_t index)
{
    return table_row(file, ELF_FIELD(file, Elf64_Ehdr, e_shoff), index, sizeof(Elf64_Shdr));
}

struct cursor elf_segment_bytes(struct cursor file, struct cursor header)
{
    return binary_part(file, ELF_FIELD(header, Elf64_Phdr, p_offset),
                       ELF_FIELD(header, Elf64_Phdr, p_filesz));
}

bool elf_find_loader(struct cursor file, const char **name)
{
    const uint64_t count = elf_has_header(file) ? ELF_FIELD(file, Elf64_Ehdr, e_phnum) : 0;
    *name = NULL;
    for (uint64_t i = 0; i < count; i++) {
        const struct cursor header = elf_segment_header(file, i);
        if (ELF_FIELD(header, Elf64_Phdr, p_type) == PT_INTERP) {
            struct cursor bytes = elf_segment_bytes(file, header);
            *name = cursor_string(&bytes);
            return true;
        }
    }
    return false;
}
