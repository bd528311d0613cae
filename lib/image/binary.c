#include "image/binary.h"

#include <elf.h>
#include <string.h>

#include "base/text.h"

/* Offsets in the x86 boot protocol's header. */
enum {
    SETUP_SECTORS = 0x1f1,
    HEADER_MAGIC = 0x202,
    PROTOCOL_VERSION = 0x206,
    PAYLOAD_OFFSET = 0x248,
    PAYLOAD_LENGTH = 0x24c,
};

static struct cursor part(struct cursor file, uint64_t offset, uint64_t length)
{
    cursor_take(&file, offset);
    return cursor_slice(&file, length);
}

static uint64_t number_at(struct cursor file, uint64_t offset, size_t size)
{
    struct cursor field = part(file, offset, size);
    return cursor_le(&field, size);
}

#define FIELD(cursor, type, name) \
    number_at(cursor, offsetof(type, name), sizeof(((type *)NULL)->name))

static bool has_at(struct cursor file, uint64_t offset, const char *magic)
{
    const struct cursor found = part(file, offset, strlen(magic));
    return !found.overrun && memcmp(found.next, magic, strlen(magic)) == 0;
}

static bool is_elf(struct cursor file)
{
    return has_at(file, 0, ELFMAG "\2\1") && file.left >= sizeof(Elf64_Ehdr);
}

bool is_bzimage(struct cursor file)
{
    return has_at(file, HEADER_MAGIC, "HdrS");
}

int bzimage_payload(struct cursor file, struct cursor *payload, struct error *error)
{
    if (number_at(file, PROTOCOL_VERSION, 2) < 0x208)
        return fail(error, "the kernel is too old");
    const uint64_t sectors = number_at(file, SETUP_SECTORS, 1);
    const uint64_t start = ((sectors ? sectors : 4) + 1) * 512 + number_at(file, PAYLOAD_OFFSET, 4);
    *payload = part(file, start, number_at(file, PAYLOAD_LENGTH, 4));
    if (payload->overrun || payload->left < 8)
        return fail(error, "the kernel is truncated");
    /* The uncompressed size follows, and only gzip counts that as its own. */
    if (!has_at(*payload, 0, "\x1f\x8b"))
        *payload = part(*payload, 0, payload->left - 4);
    return 0;
}

static struct cursor table_row(struct cursor file, uint64_t table, uint64_t index, size_t size)
{
    return part(part(file, table, (index + 1) * size), index * size, size);
}

/* Gives the number of segments of a type, or -1 if any segment is not within the file. */
static int count_segments(struct cursor file, uint32_t type)
{
    int count = 0;
    for (uint64_t i = 0; i < FIELD(file, Elf64_Ehdr, e_phnum); i++) {
        const struct cursor row =
            table_row(file, FIELD(file, Elf64_Ehdr, e_phoff), i, sizeof(Elf64_Phdr));
        if (row.overrun ||
            part(file, FIELD(row, Elf64_Phdr, p_offset), FIELD(row, Elf64_Phdr, p_filesz)).overrun)
            return -1;
        count += FIELD(row, Elf64_Phdr, p_type) == type;
    }
    return count;
}

bool is_static_program(struct cursor file)
{
    return is_elf(file) && count_segments(file, PT_LOAD) > 0 &&
           count_segments(file, PT_INTERP) == 0;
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
    const bool is_x86 = is_elf(file) && FIELD(file, Elf64_Ehdr, e_machine) == EM_X86_64 &&
                        FIELD(file, Elf64_Ehdr, e_type) == ET_EXEC;
    if (is_x86 && count_segments(file, PT_LOAD) <= 0) {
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
    const struct cursor row =
        table_row(file, FIELD(file, Elf64_Ehdr, e_shoff), index, sizeof(Elf64_Shdr));
    *name = FIELD(row, Elf64_Shdr, sh_name);
    return part(file, FIELD(row, Elf64_Shdr, sh_offset), FIELD(row, Elf64_Shdr, sh_size));
}

const char *module_info(struct cursor file, const char *key)
{
    uint64_t name;
    const struct cursor names = section_bytes(file, FIELD(file, Elf64_Ehdr, e_shstrndx), &name);
    const uint64_t count = is_elf(file) ? FIELD(file, Elf64_Ehdr, e_shnum) : 0;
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
