#include "snap/manifest.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"

#define MAGIC "cordon snapshot "
#define FILE_KEY "file-"
#define SUM_KEY "sum "
#define HEX "0123456789abcdef"
#define TIB (UINT64_C(1) << 40)

enum {
    LEDGER_MOST = 1 << 30,
    SUM_LINE = sizeof(SUM_KEY) + CHECKSUM_DIGITS,
};

const char *const snap_part_names[PART_COUNT] = {
    [PART_MEMORY] = "memory", [PART_STATE] = "state",   [PART_DISK] = "disk",
    [PART_LAYER] = "layer",   [PART_LEDGER] = "ledger", [PART_ROOTFS] = "rootfs",
    [PART_KERNEL] = "kernel", [PART_INITRD] = "initrd", [PART_PROGRAM] = "program",
};

enum kind {
    KIND_NUMBER,
    KIND_SWITCH,
    KIND_STRING,
    KIND_LIST
};

#define AT(member) offsetof(struct snap_manifest, member)
static const struct field {
    const char *key;
    size_t offset;
    enum kind kind;
    bool optional;
    uint64_t least;
    uint64_t most;
} fields[] = {
    {"created", AT(created), KIND_NUMBER, .most = UINT64_C(1) << 33},
    {"vmm", AT(vmm), KIND_STRING},
    {"vmm-version", AT(vmm_version), KIND_STRING},
    {"kvm", AT(kvm), KIND_SWITCH},
    {"cpu", AT(cpu), KIND_STRING},
    {"cpu-bits", AT(cpu_bits), KIND_STRING, true},
    {"cpu-flags", AT(cpu_flags), KIND_STRING, true},
    {"host-kernel", AT(host_kernel), KIND_STRING},
    {"vcpus", AT(vcpus), KIND_NUMBER, .least = 1, .most = 32},
    {"ram", AT(ram), KIND_NUMBER, .least = 32 << 20, .most = TIB},
    {"disk", AT(disk), KIND_NUMBER, .least = 8 << 20, .most = TIB},
    {"network", AT(network), KIND_SWITCH},
    {"warm", AT(warm), KIND_STRING, true},
    {"warm-user", AT(warm_user), KIND_STRING, true},
    {"fork", AT(is_fork), KIND_SWITCH, true},
    {"user", AT(user), KIND_STRING, true},
    {"workspace", AT(workspace), KIND_STRING, true},
    {"read-only", AT(read_only), KIND_LIST, true},
    {"directory", AT(directory), KIND_STRING},
    {"gated", AT(gated), KIND_SWITCH},
    {"word", AT(words), KIND_LIST, true},
};

/* Undoes the escapes in place. */
static int decode(char *value, struct error *error)
{
    char *out = value;
    for (const char *in = value; *in != '\0'; in++) {
        char byte = *in;
        if (byte == '%') {
            if (strspn(in + 1, HEX) < 2 || (in[1] == '0' && in[2] == '0'))
                return fail(error, "a bad escape");
            byte = (char)strtoul((char[]){in[1], in[2], '\0'}, NULL, 16);
            in += 2;
        }
        *out++ = byte;
    }
    *out = '\0';
    return 0;
}

static int take_value(const struct field *field, const char *value, void *place,
                      struct error *error)
{
    if (field->kind == KIND_NUMBER)
        return parse_number(value, field->least, field->most, place, error);
    if (field->kind == KIND_SWITCH)
        return parse_switch(value, place, error);
    if (field->kind == KIND_LIST)
        strlist_add(place, value);
    else
        *(char **)place = str_copy(value);
    return 0;
}

static int take_file(enum snap_part part, char *rest, struct snap_file *file, struct error *error)
{
    const char *size = strsep(&rest, " ");
    const char *time = strsep(&rest, " ");
    const char *digest = strsep(&rest, " ");
    if (file->present)
        return fail(error, "it is there twice");
    if (digest == NULL || strlen(digest) != CHECKSUM_DIGITS ||
        strspn(digest, HEX) != CHECKSUM_DIGITS ||
        (part < PARTS_INSIDE ? rest != NULL : rest == NULL || *rest != '/'))
        return fail(error, "it does not describe a file");
    if (parse_number(size, 1, INT64_MAX, &file->size, error) < 0 ||
        parse_number(time, 0, UINT64_MAX, &file->time, error) < 0)
        return -1;
    memcpy(file->digest.hex, digest, CHECKSUM_DIGITS);
    file->path = rest ? str_copy(rest) : NULL;
    file->present = true;
    return 0;
}

static int take_pair(const char *key, char *value, struct snap_manifest *manifest, bool *seen,
                     struct error *error)
{
    if (value == NULL)
        return fail(error, "it has no value");
    if (decode(value, error) < 0)
        return -1;
    const char *name = str_after(key, FILE_KEY);
    for (enum snap_part part = 0; name != NULL && part < PART_COUNT; part++) {
        if (str_equal(name, snap_part_names[part]))
            return take_file(part, value, &manifest->files[part], error);
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!str_equal(key, fields[i].key))
            continue;
        if (seen[i] && fields[i].kind != KIND_LIST)
            return fail(error, "it is there twice");
        seen[i] = true;
        return take_value(&fields[i], value, (char *)manifest + fields[i].offset, error);
    }
    return fail(error, "there is no such key");
}

/* The next line without its newline, or NULL if there is none or it holds a NUL. */
static char *next_line(struct cursor *bytes)
{
    const uint8_t *end = bytes->left > 0 ? memchr(bytes->next, '\n', bytes->left) : NULL;
    if (end == NULL)
        return NULL;
    const size_t length = (size_t)(end - bytes->next);
    const char *line = (const char *)cursor_take(bytes, length + 1);
    return memchr(line, '\0', length) ? NULL : str_copy_n(line, length);
}

static int check_whole(const struct snap_manifest *manifest, const bool *seen, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!seen[i] && !fields[i].optional)
            return fail(error, "it lacks %s", fields[i].key);
    }
    const struct snap_file *files = manifest->files;
    for (enum snap_part part = 0; part < PART_COUNT; part++) {
        const bool is_optional = part == PART_LAYER || part == PART_INITRD ||
                                 (part == PART_LEDGER && manifest->workspace == NULL);
        if (!files[part].present && !is_optional)
            return fail(error, "it lacks " FILE_KEY "%s", snap_part_names[part]);
    }
    if (!str_equal(manifest->vmm, "qemu") && !str_equal(manifest->vmm, "firecracker"))
        return fail(error, "it names an unknown VMM");
    if (files[PART_MEMORY].size != manifest->ram >> 20 << 20 ||
        files[PART_DISK].size > 2 * manifest->disk || files[PART_STATE].size > SNAP_STATE_MOST ||
        files[PART_LAYER].size > TIB || files[PART_LEDGER].size > LEDGER_MOST)
        return fail(error, "the sizes of its files do not fit its machine");
    return 0;
}

static int take_body(struct cursor body, struct snap_manifest *manifest, struct error *error)
{
    bool seen[COUNT_OF(fields)] = {0};
    for (unsigned number = 2; body.left > 0; number++) {
        AUTO_FREE char *line = next_line(&body);
        if (line == NULL)
            return fail(error, "line %u is not text", number);
        char *value = line;
        const char *key = strsep(&value, " ");
        if (take_pair(key, value, manifest, seen, error) < 0)
            return fail_prefix(error, "line %u, %.32s", number, key);
    }
    return check_whole(manifest, seen, error);
}

int snap_manifest_parse(struct cursor bytes, struct snap_manifest *manifest, struct error *error)
{
    *manifest = (struct snap_manifest){0};
    const struct cursor all = bytes;
    AUTO_FREE char *first = next_line(&bytes);
    const char *digits = first ? str_after(first, MAGIC) : NULL;
    uint64_t version;
    if (digits == NULL || parse_number(digits, 0, UINT32_MAX, &version, error) < 0)
        return fail(error, "its manifest is not that of a snapshot");
    if (version != SNAP_VERSION)
        return fail(error, "its manifest has version %" PRIu64 ", and this cordon reads %d",
                    version, SNAP_VERSION);

    struct cursor body = cursor_slice(&bytes, bytes.left > SUM_LINE ? bytes.left - SUM_LINE : 0);
    manifest->sum = checksum_of(all.next, all.left - bytes.left);
    AUTO_FREE char *last = next_line(&bytes);
    const char *sum = last ? str_after(last, SUM_KEY) : NULL;
    if (sum == NULL || !str_equal(sum, manifest->sum.hex))
        return fail(error, "its manifest is damaged: the sum is wrong");
    return take_body(body, manifest, error) < 0 ? fail_prefix(error, "its manifest is damaged") : 0;
}

static void add_line(struct text *text, const char *key, const char *value)
{
    text_addf(text, "%s ", key);
    for (const unsigned char *byte = (const unsigned char *)value; *byte != '\0'; byte++)
        text_addf(text, *byte < ' ' || *byte > '~' || *byte == '%' ? "%%%02x" : "%c", *byte);
    text_add(text, "\n");
}

static void add_field(struct text *text, const struct field *field, const void *place)
{
    if (field->kind == KIND_NUMBER) {
        text_addf(text, "%s %" PRIu64 "\n", field->key, *(const uint64_t *)place);
    } else if (field->kind == KIND_SWITCH) {
        if (*(const bool *)place || !field->optional)
            add_line(text, field->key, *(const bool *)place ? "yes" : "no");
    } else if (field->kind == KIND_LIST) {
        vec_each (word, (const struct strlist *)place)
            add_line(text, field->key, *word);
    } else if (*(char *const *)place != NULL) {
        add_line(text, field->key, *(char *const *)place);
    }
}

void snap_manifest_format(const struct snap_manifest *manifest, struct text *text)
{
    text_addf(text, MAGIC "%d\n", SNAP_VERSION);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        add_field(text, &fields[i], (const char *)manifest + fields[i].offset);
    for (enum snap_part part = 0; part < PART_COUNT; part++) {
        const struct snap_file *file = &manifest->files[part];
        if (!file->present)
            continue;
        AUTO_FREE char *key = str_format(FILE_KEY "%s", snap_part_names[part]);
        AUTO_FREE char *value =
            str_format("%" PRIu64 " %" PRIu64 " %s%s%s", file->size, file->time, file->digest.hex,
                       file->path ? " " : "", file->path ? file->path : "");
        add_line(text, key, value);
    }
    snap_manifest_seal(text);
}

void snap_manifest_seal(struct text *text)
{
    const struct checksum sum = checksum_of(text->data, text->length);
    text_addf(text, SUM_KEY "%s\n", sum.hex);
}

void snap_manifest_free(struct snap_manifest *manifest)
{
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (fields[i].kind == KIND_STRING)
            free(*(char **)(void *)((char *)manifest + fields[i].offset));
    }
    strlist_free(&manifest->read_only);
    strlist_free(&manifest->words);
    for (enum snap_part part = 0; part < PART_COUNT; part++)
        free(manifest->files[part].path);
    *manifest = (struct snap_manifest){0};
}
