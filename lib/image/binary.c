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

/* Offsets in the header of arm64's Image, and of the EFI program that holds a compressed one. */
enum {
    IMAGE_FLAGS = 0x18,
    IMAGE_MAGIC = 0x38,
    ZBOOT_MAGIC = 4,
    ZBOOT_PAYLOAD_OFFSET = 8,
    ZBOOT_PAYLOAD_LENGTH = 12,
};

/* Offsets in a PE file, in its header, and in a row of its table of sections. */
enum {
    PE_HEADER_OFFSET = 0x3c,
    PE_SECTION_COUNT = 6,
    PE_OPTIONAL_LENGTH = 20,
    PE_HEADER_BYTES = 24,
    PE_SECTION_LENGTH = 16,
    PE_SECTION_OFFSET = 20,
    PE_SECTION_BYTES = 40,
};

static bool has_at(struct cursor file, uint64_t offset, const char *magic)
{
    const struct cursor found = binary_part(file, offset, strlen(magic));
    return !found.overrun && memcmp(found.next, magic, strlen(magic)) == 0;
}

static bool is_zboot(struct cursor file)
{
    return has_at(file, 0, "MZ") && has_at(file, ZBOOT_MAGIC, "zimg");
}

bool is_packed_kernel(struct cursor file)
{
    return is_zboot(file) || has_at(file, HEADER_MAGIC, "HdrS");
}

static int bzimage_payload(struct cursor file, struct cursor *payload, struct error *error)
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

int packed_kernel_payload(struct cursor file, struct cursor *payload, struct error *error)
{
    if (!is_zboot(file))
        return bzimage_payload(file, payload, error);
    *payload = binary_part(file, binary_number(file, ZBOOT_PAYLOAD_OFFSET, 4),
                           binary_number(file, ZBOOT_PAYLOAD_LENGTH, 4));
    return payload->overrun ? fail(error, "the kernel is truncated") : 0;
}

/* Only an Image that is also an EFI program tells its length. */
static bool is_whole_image(struct cursor file)
{
    if (!has_at(file, 0, "MZ"))
        return true;
    const uint64_t header = binary_number(file, PE_HEADER_OFFSET, 4);
    const uint64_t table =
        header + PE_HEADER_BYTES + binary_number(file, header + PE_OPTIONAL_LENGTH, 2);
    const uint64_t count = binary_number(file, header + PE_SECTION_COUNT, 2);
    for (uint64_t i = 0; i < count; i++) {
        const struct cursor row = binary_part(file, table + i * PE_SECTION_BYTES, PE_SECTION_BYTES);
        const struct cursor section = binary_part(file, binary_number(row, PE_SECTION_OFFSET, 4),
                                                  binary_number(row, PE_SECTION_LENGTH, 4));
        if (row.overrun || section.overrun)
            return false;
    }
    return count > 0;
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

unsigned binary_machine(struct cursor file)
{
    if (elf_has_header(file))
        return (unsigned)ELF_FIELD(file, Elf64_Ehdr, e_machine);
    const bool is_big_endian = binary_number(file, IMAGE_FLAGS, 1) & 1;
    return has_at(file, IMAGE_MAGIC, "ARM\x64") && !is_big_endian ? EM_AARCH64 : EM_NONE;
}

char *vmlinux_release(struct cursor file, struct error *error)
{
    const unsigned machine = binary_machine(file);
    const bool is_elf = elf_has_header(file);
    const bool is_bootable =
        is_elf ? machine == EM_X86_64 && ELF_FIELD(file, Elf64_Ehdr, e_type) == ET_EXEC
               : machine == EM_AARCH64;
    if (is_bootable && !(is_elf ? is_whole(file) : is_whole_image(file))) {
        error_set(error, "the kernel is truncated");
        return NULL;
    }
    char *release = is_bootable ? find_release(file) : NULL;
    if (release != NULL)
        return release;
    error_set(error, "it is not a Linux kernel for x86-64 or aarch64, or a Debian package of one");
    if (is_elf && machine == EM_AARCH64)
        error_advise(error, "on aarch64 a VM boots the Image, not the ELF file");
    return NULL;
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
