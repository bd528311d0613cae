#include "vm/restore.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "chain/walls.h"
#include "vm/driver.h"
#include "vm/platform.h"

int restore_find_rootfs(struct vm_spec *spec, struct plan *plan, const struct snapshot *snapshot,
                        struct error *error)
{
    const char *recorded = snapshot->manifest.files[PART_ROOTFS].path;
    AUTO_FREE char *beside = str_format("%s/../%s", snapshot->path, path_base(recorded));
    const bool moved = access(recorded, F_OK) < 0;
    if (moved && !plan_last(plan, KEY_ROOTFS) && !plan_last(plan, KEY_IMAGE) &&
        access(beside, F_OK) < 0)
        return fail(error, "the snapshot %s: its root image %s is gone; name it with --rootfs",
                    snapshot->path, recorded);
    if (vm_spec_find_rootfs(spec, plan, moved ? beside : recorded, error) < 0)
        return -1;
    if (snapshot_check_outside(snapshot, PART_ROOTFS, spec->rootfs, error) < 0)
        return snapshot_refuse(snapshot, REMEDY_REMAKE, error);
    return 0;
}

/* Adds an option to the remedy that ends the error. */
static int refuse_with(const struct snapshot *snapshot, const char *option, const char *value,
                       struct error *error)
{
    snapshot_refuse(snapshot, REMEDY_RESAVE, error);
    if (snapshot->manifest.is_fork)
        return -1;
    AUTO_TEXT struct text whole = {0};
    text_addf(&whole, "%s --%s ", error->text, option);
    text_add_shell(&whole, value);
    return fail(error, "%s", whole.data);
}

static int check_sizes(const struct snapshot *snapshot, const struct plan *plan,
                       struct error *error)
{
    const struct snap_manifest *manifest = &snapshot->manifest;
    const struct {
        enum key key;
        uint64_t saved;
        unsigned shift;
    } sizes[] = {
        {KEY_VCPUS, manifest->vcpus}, {KEY_RAM, manifest->ram, 20}, {KEY_DISK, manifest->disk, 20}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const struct rule *rule = plan_last(plan, sizes[i].key);
        if (rule == NULL || rule->number == sizes[i].saved)
            continue;
        const char *name = key_specs[rule->key].name;
        error_set(error, "it was made with --%s %" PRIu64 "%s", name,
                  sizes[i].saved >> sizes[i].shift, sizes[i].shift ? "M" : "");
        return refuse_with(snapshot, name, rule->value, error);
    }
    return 0;
}

/* The kernel is in the saved memory, so its files matter only if the policy asks for one. */
static int check_kernel(const struct snapshot *snapshot, struct plan *plan, struct error *error)
{
    const char *source = plan_path(plan, KEY_KERNEL);
    if (source == NULL)
        return 0;
    struct vm_kernel kernel;
    int result = vm_kernel_find(source, &kernel, error);
    if (result == 0 && snapshot_check_outside(snapshot, PART_KERNEL, kernel.elf, error) < 0)
        result = refuse_with(snapshot, "kernel", source, error);
    vm_kernel_free(&kernel);
    return result;
}

static int expect(const struct snapshot *snapshot, const char *what, const char *then,
                  const char *now, struct error *error)
{
    if (str_equal(then, now))
        return 0;
    error_set(error, "it was made with another %s: %.200s, not %s", what, then, now);
    return snapshot_refuse(snapshot, REMEDY_RESAVE, error);
}

static int choose_vmm(struct vm_spec *spec, const struct plan *plan, struct error *error)
{
    const struct snapshot *snapshot = spec->snapshot;
    const struct snap_manifest *manifest = &snapshot->manifest;
    const char *wanted = vm_spec_vmm_name(plan, "auto");
    if (!str_equal(wanted, "auto") && !str_equal(wanted, manifest->vmm)) {
        error_set(error, "it was made with another VMM: %s, not %s", manifest->vmm, wanted);
        return refuse_with(snapshot, "vmm", wanted, error);
    }
    if (vm_host_choose(manifest->vmm, &spec->vmm, error) < 0)
        return refuse_with(snapshot, "vmm", "auto", error);
    if (expect(snapshot, "accelerator", manifest->kvm ? "KVM" : "emulation",
               spec->vmm.accelerated ? "KVM" : "emulation", error) < 0)
        return -1;
    if (snapshot_knows(snapshot, PART_PROGRAM, spec->vmm.program))
        return 0;
    AUTO_FREE char *version = platform_vmm_version(&spec->vmm, error);
    return version ? expect(snapshot, "VMM version", manifest->vmm_version, version, error) : -1;
}

/* Microcode, or a hypervisor below, can take features from a model that the guest goes on using. */
static int check_features(const struct snapshot *snapshot, struct error *error)
{
    const struct snap_manifest *manifest = &snapshot->manifest;
    AUTO_FREE char *bits = platform_cpu_bits();
    if (manifest->cpu_bits == NULL || str_equal(manifest->cpu_bits, bits))
        return 0;
    AUTO_FREE char *now = platform_cpu_flags();
    AUTO_STRLIST struct strlist then = {0};
    AUTO_TEXT struct text lacking = {0};
    strlist_add_split(&then, manifest->cpu_flags, ' ');
    vec_each (flag, &then) {
        if (now == NULL || !str_list_has(now, ' ', *flag))
            text_addf(&lacking, " %s", *flag);
    }
    if (lacking.length == 0)
        return 0;
    error_set(error, "it was made with CPU features that this host lacks:%.200s", lacking.data);
    return snapshot_refuse(snapshot, REMEDY_RESAVE, error);
}

static int check_host(const struct vm_spec *spec, struct error *error)
{
    const struct snapshot *snapshot = spec->snapshot;
    const struct snap_manifest *manifest = &snapshot->manifest;
    AUTO_FREE char *cpu = platform_cpu();
    AUTO_FREE char *kernel = platform_kernel();
    if (expect(snapshot, "CPU", manifest->cpu, cpu, error) < 0 ||
        check_features(snapshot, error) < 0 ||
        (manifest->kvm &&
         expect(snapshot, "host kernel", manifest->host_kernel, kernel, error) < 0))
        return -1;
    if (spec->tap.device == NULL)
        return 0;
    if (manifest->network)
        return expect(snapshot, "hardware address", DRIVER_MAC, spec->tap.mac, error);
    if (manifest->is_fork)
        return fail(error,
                    "the snapshot %s has no network device, because its VM was held without a "
                    "network; hold one with --allow, and save that",
                    snapshot->path);
    error_set(error, "it has no network device, because its maker could not open /dev/net/tun");
    return snapshot_refuse(snapshot, REMEDY_RESAVE, error);
}

int restore_settle_with(struct vm_spec *spec, struct plan *plan, struct snapshot *snapshot,
                        struct error *error)
{
    const struct snap_manifest *manifest = &snapshot->manifest;
    const int begun = vm_spec_begin(spec, plan, error);
    spec->snapshot = snapshot;
    spec->vcpus = (unsigned)manifest->vcpus;
    spec->ram = manifest->ram;
    spec->disk = manifest->disk;
    spec->network = manifest->network;
    spec->layer = manifest->files[PART_LAYER].present ? LAYER_READ : LAYER_NONE;
    /* Check first what only a full remake mends: advice to save it again would fail on that. */
    if (begun < 0 || restore_find_rootfs(spec, plan, snapshot, error) < 0)
        return -1;
    for (enum snap_part part = PARTS_INSIDE; part-- > 0;) {
        if (snapshot_check_part(snapshot, part, error) < 0)
            return -1;
    }
    if (check_sizes(snapshot, plan, error) < 0 || check_kernel(snapshot, plan, error) < 0 ||
        choose_vmm(spec, plan, error) < 0)
        return -1;
    return check_host(spec, error);
}

static int settle(struct vm_spec *spec, struct plan *plan, bool may_lease, struct lease *lease,
                  struct error *error)
{
    const char *named = plan_path(plan, KEY_SNAPSHOT);
    const char *pool = plan_path(plan, KEY_POOL);
    AUTO_FREE char *served = pool ? lease_open(lease, pool, error) : NULL;
    if (pool != NULL && served == NULL &&
        (named == NULL || (error->code != ENOENT && error->code != ECONNREFUSED)))
        return -1;

    struct snapshot *snapshot = snapshot_open(named ? named : served, error);
    if (snapshot == NULL || restore_settle_with(spec, plan, snapshot, error) < 0)
        return -1;
    if (served == NULL)
        return 0;
    if (!str_equal(served, snapshot->path))
        return fail(error, "the pool at %s serves %s, not %s", pool, served, snapshot->path);
    /* A pool's VMM is not below the gate, which could not freeze it. */
    if (may_lease && !note_has(NOTE_FREEZES)) {
        lease_take(lease, snapshot);
        spec->lease = *lease;
        *lease = LEASE_NONE;
    }
    return 0;
}

int restore_settle(struct vm_spec *spec, struct plan *plan, bool may_lease, struct error *error)
{
    struct lease lease = LEASE_NONE;
    *spec = VM_SPEC_EMPTY;
    const int result = settle(spec, plan, may_lease, &lease, error);
    lease_close(&lease);
    return result;
}
