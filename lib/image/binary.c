#include "image/binary.h"

#include <string.h>

#include "base/elf.h"
#include "base/text.h"

/* Offsets in the x86 boot protocol's header. */
enum {
    SETUP_SECTORS = 0x1f1,
    HEADER_MAGIC = 0x202,
    PROTOCOL_VERSION = 0x206,
    PAYLOAD_OFFSET = 0x248,
    PAYLOAD_LENGTH = 0x24c,
};

static bool has_at(struct cursor file, uint64_t offset, const char *magic)
{
    const struct cursor found = binary_part(file, offset, strlen(magic));
    return !found.overrun && memcmp(found.next, magic, strlen(magic)) == 0;
}

bool is_bzimage(struct cursor file)
{
    return has_at(file, HEADER_MAGIC, "HdrS");
}

int bzimage_payload(struct cursor file, struct cursor *payload, struct error *error)
{
    if (binary_number(file, PROTOCOL_VERSION, 2) < 0x208)
        return fail(error, "the kernel is too old");
    const uint64_t sectors = binary_number(file, SETUP_SECTORS, 1);
    const uint64_t start =
        ((sectors ? sectors : 4) + 1) * 512 + binary_number(file, PAYLOAD_OFFSET, 4);
    *payload = binary_part(file, start, binary_number(file, PAYLOAD_LENGTH, 4));
    if (payload->overrun || payload->left < 8)
        return fail(error, "the kernel is truncated");
    /* The uncompressed size follows, and only gzip counts that as its own. */
    if (!has_at(*payload, 0, "\x1f\x8b"))
        *payload = binary_part(*payload, 0, payload->left - 4);
    return 0;
}

/* Whether it has something to load, and every segment is within the file. */
static bool is_whole(struct cursor file)
{
    bool loads = false;
    for (uint64_t i = 0; i < ELF_FIELD(file, Elf64_Ehdr, e_phnum); i++) {
        const struct cursor header = elf_segment_header(file, i);
        if (header.overrun || elf_segment_bytes(file, header).overrun)
            return false;
        loads |= ELF_FIELD(header, Elf64_Phdr, p_type) == PT_LOAD;
    }
    return loads;
}

bool is_static_program(struct cursor file)
{
    const char *loader;
    return elf_has_header(file) && is_whole(file) && !elf_find_loader(file, &loader);
}

static char *find_release(struct cursor rest)
{
    static const char banner[] = "Linux version ";
    const uint8_t *found;
    while ((found = memmem(rest.next, rest.left, banner, strlen(banner))) != NULL) {
        cursor_take(&rest, (size_t)(found - rest.next) + strlen(banner));
        /* It becomes part of a path. */
        AUTO_FREE char *release =
            str_copy_n((const char *)rest.next, rest.left < 65 ? rest.left : 65);
        const size_t length = strcspn(release, " /");
        if (*release >= '0' && *release <= '9' && release[length] == ' ')
            return str_copy_n(release, length);
    }
    return NULL;
}

char *vmlinux_release(struct cursor file, struct error *error)
{
    const bool is_x86 = elf_has_header(file) &&
                        ELF_FIELD(file, Elf64_Ehdr, e_machine) == EM_X86_64 &&
                        ELF_FIELD(file, Elf64_Ehdr, e_type) == ET_EXEC;
    if (is_x86 && !is_whole(file)) {
        error_set(error, "the kernel is truncated");
        return NULL;
    }
    char *release = is_x86 ? find_release(file) : NULL;
    if (release == NULL)
        error_set(error, "it is not a Linux kernel for x86-64, or a Debian package of one");
    return release;
}

static struct cursor section_bytes(struct cursor file, uint64_t index, uint64_t *name)
{
    const struct cursor row = elf_section_header(file, index);
    *name = ELF_FIELD(row, Elf64_Shdr, sh_name);
    return binary_part(file, ELF_FIELD(row, Elf64_Shdr, sh_offset),
                       ELF_FIELD(row, Elf64_Shdr, sh_size));
}

const char *module_info(struct cursor file, const char *key)
{
    uint64_t name;
    const struct cursor names = section_bytes(file, ELF_FIELD(file, Elf64_Ehdr, e_shstrndx), &name);
    const uint64_t count = elf_has_header(file) ? ELF_FIELD(file, Elf64_Ehdr, e_shnum) : 0;
    for (uint64_t i = 0; i < count && i < file.left / sizeof(Elf64_Shdr); i++) {
        struct cursor section = section_bytes(file, i, &name);
        if (!has_at(names, name, ".modinfo"))
            continue;
        for (const char *record; (record = cursor_string(&section)) != NULL;) {
            const char *rest = str_after(record, key);
            if (rest != NULL && *rest == '=')
                return rest + 1;
        }
        break;
    }
    return NULL;
}
