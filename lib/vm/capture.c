#include "vm/capture.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/path.h"
#include "base/program.h"
#include "snap/publish.h"
#include "vm/dead_end.h"
#include "vm/disk.h"
#include "vm/platform.h"
#include "vm/restore.h"
#include "vm/run.h"
#include "vm/steps.h"

struct making {
    struct invocation *invocation;
    const struct capture *capture;
    char *target;
    /* What --from names, or NULL. */
    struct snapshot *base;
    struct vm_spec spec;
    struct snap_manifest manifest;
};

/* Where no kernel is named, the base's serves, if all its bytes are still the same. */
static int inherit_kernel(struct making *making, struct error *error)
{
    struct snapshot *base = making->base;
    const struct snap_file *files = base->manifest.files;
    const bool has_initrd = files[PART_INITRD].present;
    base->thorough = true;
    if (snapshot_check_outside(base, PART_KERNEL, files[PART_KERNEL].path, error) < 0 ||
        (has_initrd &&
         snapshot_check_outside(base, PART_INITRD, files[PART_INITRD].path, error) < 0)) {
        error_prefix(error, "the snapshot %s", base->path);
        return fail_advise(error, "name one with --kernel");
    }
    if (!has_initrd)
        return vm_kernel_find(files[PART_KERNEL].path, &making->spec.kernel, error);
    making->spec.kernel.elf = str_copy(files[PART_KERNEL].path);
    making->spec.kernel.initrd = str_copy(files[PART_INITRD].path);
    return 0;
}

/* Only the base's layer is used, so its VMM and its host do not matter. */
static int settle_from(struct making *making, struct error *error)
{
    struct policy *policy = &making->invocation->policy;
    struct vm_spec *spec = &making->spec;
    struct snapshot *base = making->base = snapshot_open(making->capture->from, error);
    AUTO_FREE char *kernel = NULL;
    if (base == NULL || vm_spec_begin(spec, making->invocation, error) < 0 ||
        restore_find_rootfs(spec, policy, base, error) < 0 ||
        vm_host_choose(vm_spec_vmm_name(policy, base->manifest.vmm), &spec->vmm, error) < 0 ||
        vm_spec_path(policy, KEY_KERNEL, &kernel, error) < 0 ||
        (kernel ? vm_kernel_find(kernel, &spec->kernel, error) : inherit_kernel(making, error)) < 0)
        return -1;
    spec->vcpus = (unsigned)policy_number(policy, KEY_VCPUS, base->manifest.vcpus);
    spec->ram = policy_number(policy, KEY_RAM, base->manifest.ram);
    spec->disk = policy_number(policy, KEY_DISK, base->manifest.disk);
    if (!base->manifest.files[PART_LAYER].present)
        return 0;
    /* The copy gets a new checksum, which must not vouch for damage. */
    base->thorough = true;
    if (snapshot_check_part(base, PART_LAYER, error) < 0)
        return -1;
    spec->parts[PART_LAYER] = snapshot_copy_part(base, PART_LAYER, error);
    return spec->parts[PART_LAYER] < 0 ? -1 : 0;
}

static void add_option(struct strlist *words, const char *name, const char *value)
{
    if (value != NULL)
        strlist_add_all(words, (char *[]){(char *)name, (char *)value, NULL});
}

static void describe_warming(struct making *making, const struct snap_manifest *base)
{
    const struct rule *rule = policy_last(&making->invocation->policy, KEY_USER);
    const char *line = making->capture->warm;
    const char *user = rule ? rule->value : NULL;
    if (line == NULL && base != NULL) {
        line = base->warm;
        user = base->warm_user;
    }
    if (line == NULL || *line == '\0')
        return;
    making->manifest.warm = str_copy(line);
    making->manifest.warm_user = user ? str_copy(user) : NULL;
}

static int describe_origin(struct making *making, struct error *error)
{
    const struct capture *capture = making->capture;
    const struct snap_manifest *base = making->base ? &making->base->manifest : NULL;
    struct snap_manifest *manifest = &making->manifest;
    char *const *setup = making->invocation->operands;
    describe_warming(making, base);
    if (base != NULL && setup[0] == NULL) {
        manifest->directory = str_copy(base->directory);
        manifest->gated = base->gated;
        vec_each (word, &base->words)
            strlist_add(&manifest->words, *word);
        return 0;
    }
    manifest->gated = making->spec.tap.device != NULL;
    invocation_forward(making->invocation, FOR_FCBOOT, &manifest->words);
    add_option(&manifest->words, "--from", capture->from);
    add_option(&manifest->words, "--warm", capture->warm);
    if (setup[0] != NULL)
        strlist_add(&manifest->words, "--");
    strlist_add_all(&manifest->words, setup);
    manifest->directory = getcwd(NULL, 0);
    return manifest->directory ? 0 : fail_errno(error, "cannot find the working directory");
}

static int describe_machine(struct making *making, struct error *error)
{
    const struct vm_spec *spec = &making->spec;
    struct snap_manifest *manifest = &making->manifest;
    manifest->vmm = str_copy(spec->vmm.kind == VMM_QEMU ? "qemu" : "firecracker");
    manifest->kvm = spec->vmm.accelerated;
    manifest->cpu = platform_cpu();
    manifest->host_kernel = platform_kernel();
    manifest->vcpus = spec->vcpus;
    manifest->ram = spec->ram;
    manifest->disk = spec->disk;
    manifest->network = spec->vmm.kind == VMM_QEMU || dead_end_possible();
    manifest->vmm_version = platform_vmm_version(&spec->vmm, error);
    if (manifest->vmm_version == NULL)
        return -1;
    const char *const paths[PART_COUNT] = {
        [PART_ROOTFS] = spec->rootfs,
        [PART_KERNEL] = spec->kernel.elf,
        [PART_INITRD] = spec->kernel.initrd,
        [PART_PROGRAM] = spec->vmm.program,
    };
    for (enum snap_part part = PARTS_INSIDE; part < PART_COUNT; part++) {
        if (paths[part] && snap_file_describe(paths[part], &manifest->files[part], error) < 0)
            return -1;
    }
    return 0;
}

static int plan(struct making *making, struct error *error)
{
    struct vm_spec *spec = &making->spec;
    making->target = snap_target(making->capture->target, error);
    if (making->target == NULL ||
        (making->capture->from ? settle_from(making, error)
                               : vm_spec_settle(spec, making->invocation, error)) < 0 ||
        describe_origin(making, error) < 0 || describe_machine(making, error) < 0)
        return -1;
    if (making->invocation->operands[0] == NULL)
        return 0;
    spec->layer = LAYER_WRITTEN;
    if (spec->parts[PART_LAYER] < 0)
        spec->parts[PART_LAYER] = disk_make(spec->disk, error);
    return spec->parts[PART_LAYER] < 0 ? -1 : 0;
}

static int prepare_second_boot(struct making *making, struct error *error)
{
    struct vm_spec *spec = &making->spec;
    int *parts = spec->parts;
    vm_spec_drop_tap(spec);
    spec->saved = true;
    spec->network = making->manifest.network;
    spec->layer = parts[PART_LAYER] < 0 ? LAYER_NONE : LAYER_READ;
    parts[PART_MEMORY] = memfd_create("memory", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    parts[PART_STATE] = memfd_create("state", MFD_CLOEXEC);
    if (parts[PART_MEMORY] < 0 || parts[PART_STATE] < 0 ||
        ftruncate(parts[PART_MEMORY], (off_t)(spec->ram >> 20 << 20)) < 0 ||
        fcntl(parts[PART_MEMORY], F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK) < 0)
        return fail_errno(error, "cannot make a file in memory");
    parts[PART_DISK] = disk_make(spec->disk, error);
    return parts[PART_DISK] < 0 ? -1 : 0;
}

static int boot_and_save(struct making *making, struct session *session, struct error *error)
{
    const struct policy *policy = &making->invocation->policy;
    char *warm = making->manifest.warm;
    if (session_open(session, &making->spec, vm_time_limit(policy), error) < 0 ||
        session_await_guest(session, error) < 0 || step_setup(session, &making->spec, error) < 0)
        return -1;
    /* What nearly every command reads first is then in the shared memory. An image may lack it. */
    if (step_rehearse(session, (char *[]){"sh", "-c", "exec true", NULL}, NULL, -1, error) < 0)
        return -1;
    const int status = warm ? step_rehearse(session, (char *[]){"sh", "-c", warm, NULL},
                                            making->manifest.warm_user, STDERR_FILENO, error)
                            : 0;
    if (status != 0)
        return status;
    return step_settle(session, false, error) < 0 ? -1 : session_save(session, error);
}

static int pack_disk(struct vm_spec *spec, struct error *error)
{
    AUTO_CLOSE int whole = spec->parts[PART_DISK];
    struct stat status;
    spec->parts[PART_DISK] = memfd_create("packed", MFD_CLOEXEC);
    if (spec->parts[PART_DISK] < 0 || fstat(whole, &status) < 0 ||
        contents_pack(whole, (uint64_t)status.st_size, spec->parts[PART_DISK]) < 0)
        return fail_errno(error, "cannot pack the guest's disk");
    return 0;
}

static int save(void *context, struct session *session, struct error *error)
{
    struct making *making = context;
    if (prepare_second_boot(making, error) < 0)
        return -1;
    const int status = boot_and_save(making, session, error);
    session_close(session);
    if (status != 0)
        return status;
    if (pack_disk(&making->spec, error) < 0)
        return -1;
    making->manifest.created = (uint64_t)time(NULL);
    return snap_publish(making->target, &making->manifest, making->spec.parts, error);
}

int capture_run(struct invocation *invocation, const struct capture *capture)
{
    struct making making = {invocation, capture, .spec = VM_SPEC_EMPTY};
    struct sequel sequel = {&making.spec, .proceed = save, .context = &making};
    struct error error;
    int status;
    if (plan(&making, &error) < 0) {
        status = refuse(&error);
        struct event event = event_begin_end(OUTCOME_FAILURE, status);
        event_end(&event);
    } else {
        strlist_add_all(&sequel.own,
                        (char *[]){making.target, making.base ? making.base->path : NULL, NULL});
        status = vm_run_before(invocation, capture->changes, &sequel);
    }
    strlist_free(&sequel.own);
    snap_manifest_free(&making.manifest);
    vm_spec_free(&making.spec);
    snapshot_close(making.base);
    free(making.target);
    return status;
}
