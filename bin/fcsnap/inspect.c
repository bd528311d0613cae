/* `fcsnap info` and `fcsnap verify`. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/json.h"
#include "base/program.h"
#include "commands.h"
#include "vm/restore.h"
#include "workspace/resolver.h"

struct sheet {
    bool json;
    struct text text;
};

static void add_key(struct sheet *sheet, const char *key)
{
    if (sheet->json)
        json_add_key(&sheet->text, key);
    else
        text_addf(&sheet->text, "%s%-13s", sheet->text.length ? "\n" : "", key);
}

static void add_string(struct sheet *sheet, const char *key, const char *value)
{
    if (value == NULL)
        return;
    add_key(sheet, key);
    (sheet->json ? text_add_json : text_add_printable)(&sheet->text, value);
}

static void add_number(struct sheet *sheet, const char *key, uint64_t value)
{
    add_key(sheet, key);
    text_addf(&sheet->text, "%" PRIu64, value);
}

static void add_size(struct sheet *sheet, const char *key, uint64_t bytes)
{
    add_number(sheet, key, sheet->json ? bytes : (bytes + (1 << 20) - 1) >> 20);
    text_add(&sheet->text, sheet->json ? "" : "M");
}

static void add_switch(struct sheet *sheet, const char *key, bool value)
{
    static const char *const words[2][2] = {{"no", "yes"}, {"false", "true"}};
    add_key(sheet, key);
    text_add(&sheet->text, words[sheet->json][value]);
}

static uint64_t stored_bytes(const struct snapshot *snapshot)
{
    uint64_t total = 0;
    for (enum snap_part part = 0; part < PARTS_INSIDE; part++) {
        struct stat status;
        if (fstatat(snapshot->directory, snap_part_names[part], &status, AT_SYMLINK_NOFOLLOW) == 0)
            total += (uint64_t)status.st_blocks * 512;
    }
    return total;
}

static void describe(const struct snapshot *snapshot, struct sheet *sheet)
{
    const struct snap_manifest *manifest = &snapshot->manifest;
    char created[32] = "";
    struct tm fields;
    if (gmtime_r(&(time_t){(time_t)manifest->created}, &fields) != NULL)
        strftime(created, sizeof(created), "%FT%TZ", &fields);
    AUTO_FREE char *remake = snapshot_remedy(snapshot, REMEDY_REMAKE);

    if (sheet->json)
        json_begin_object(&sheet->text, NULL);
    add_number(sheet, "version", SNAP_VERSION);
    add_string(sheet, "id", manifest->sum.hex);
    add_string(sheet, "created", created);
    add_string(sheet, "vmm", manifest->vmm);
    add_string(sheet, "vmm_version", manifest->vmm_version);
    add_switch(sheet, "kvm", manifest->kvm);
    add_string(sheet, "cpu", manifest->cpu);
    add_string(sheet, "host_kernel", manifest->host_kernel);
    add_string(sheet, "rootfs", manifest->files[PART_ROOTFS].path);
    add_string(sheet, "kernel", manifest->files[PART_KERNEL].path);
    add_number(sheet, "vcpus", manifest->vcpus);
    add_size(sheet, "ram", manifest->ram);
    add_size(sheet, "disk", manifest->disk);
    add_switch(sheet, "network", manifest->network);
    add_size(sheet, "stored", stored_bytes(snapshot));
    add_string(sheet, "warm", manifest->warm);
    add_switch(sheet, "fork", manifest->is_fork);
    add_string(sheet, "workspace", manifest->workspace);
    add_string(sheet, "remake", remake);
    if (sheet->json)
        json_end_object(&sheet->text);
}

static int on_json(void *context, int id, const char *value, struct error *error)
{
    (void)id, (void)value, (void)error;
    ((struct sheet *)context)->json = true;
    return 0;
}

static const struct usage info_usage = {
    .synopsis = "info SNAP [--json]",
    .summary = "Shows what a snapshot's manifest says.",
    .options =
        (const struct option_spec[]){{0, "json", NULL, "as one JSON object, with sizes in bytes"},
                                     {0}},
    .handler = on_json,
    .permute = true,
};

int command_info(int argc, char **argv)
{
    struct sheet sheet = {0};
    struct error error;
    const int first = options_parse(&info_usage, argc, argv, &sheet, &error);
    if (first <= 0)
        return first == 0 ? finish_output(0) : refuse(&error);
    if (argc - first != 1) {
        report("usage: fcsnap %s", info_usage.synopsis);
        return EXIT_REFUSED;
    }
    struct snapshot *snapshot = snapshot_open(argv[first], &error);
    if (snapshot == NULL)
        return refuse(&error);
    describe(snapshot, &sheet);
    puts(sheet.text.data);
    text_free(&sheet.text);
    snapshot_close(snapshot);
    return finish_output(0);
}

static const struct usage verify_usage = {
    .synopsis = "verify SNAP [OPTION]...",
    .summary =
        "Reads all of a snapshot and its root image, and checks that fcboot could restore it here.",
};

int command_verify(int argc, char **argv)
{
    AUTO_PLAN struct plan plan = {0};
    const char *path;
    struct error error;
    const int status = parse_with_operand(&plan, &verify_usage, argc, argv, NULL, &path);
    if (status != PROCEED)
        return status;
    if (expect_no_command(&plan, false, &error) < 0 || resolve_machine(&plan, &error) < 0)
        return refuse(&error);

    struct vm_spec spec = VM_SPEC_EMPTY;
    struct snapshot *snapshot = snapshot_open(path, &error);
    if (snapshot != NULL)
        snapshot->thorough = true;
    const bool good = snapshot && restore_settle_with(&spec, &plan, snapshot, &error) == 0;
    vm_spec_free(&spec);
    if (!good)
        report("%s", error.text);
    return good ? 0 : EXIT_DENIED;
}
