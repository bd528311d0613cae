#include "vm/capture.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/path.h"
#include "base/program.h"
#include "chain/link.h"
#include "snap/publish.h"
#include "vm/disk.h"
#include "vm/dummy_tap.h"
#include "vm/platform.h"
#include "vm/restore.h"
#include "vm/run.h"
#include "vm/steps.h"
#include "vm/wall.h"

struct build {
    struct plan *plan;
    const struct capture *capture;
    char *target;
    /* What --from names, or NULL. */
    struct snapshot *base;
    struct vm_spec spec;
    struct snap_manifest manifest;
};

/* Without --kernel, use the kernel that the base snapshot was made with, if it is unchanged. */
static int inherit_kernel(struct build *build, struct error *error)
{
    struct snapshot *base = build->base;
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
        return vm_kernel_find(files[PART_KERNEL].path, &build->spec.kernel, error);
    build->spec.kernel.elf = str_copy(files[PART_KERNEL].path);
    build->spec.kernel.initrd = str_copy(files[PART_INITRD].path);
    return 0;
}

/* Only the base's layer is used, so its VMM and its host do not matter. */
static int settle_from(struct build *build, struct error *error)
{
    struct plan *plan = build->plan;
    struct vm_spec *spec = &build->spec;
    struct snapshot *base = build->base = snapshot_open(build->capture->from, error);
    const char *kernel = plan_path(plan, KEY_KERNEL);
    if (base == NULL || vm_spec_begin(spec, build->plan, error) < 0 ||
        restore_find_rootfs(spec, plan, base, error) < 0 ||
        vm_host_choose(vm_spec_vmm_name(plan, base->manifest.vmm), &spec->vmm, error) < 0 ||
        (kernel ? vm_kernel_find(kernel, &spec->kernel, error) : inherit_kernel(build, error)) < 0)
        return -1;
    spec->vcpus = (unsigned)plan_number(plan, KEY_VCPUS, base->manifest.vcpus);
    spec->ram = plan_number(plan, KEY_RAM, base->manifest.ram);
    spec->disk = plan_number(plan, KEY_DISK, base->manifest.disk);
    if (!base->manifest.files[PART_LAYER].present)
        return 0;
    /* Check every byte first: the copy gets a new checksum, which would hide any damage. */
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

static void describe_warming(struct build *build, const struct snap_manifest *base)
{
    const struct rule *rule = plan_last(build->plan, KEY_USER);
    const char *line = build->capture->warm;
    const char *user = rule ? rule->value : NULL;
    if (line == NULL && base != NULL) {
        line = base->warm;
        user = base->warm_user;
    }
    if (line == NULL || *line == '\0')
        return;
    build->manifest.warm = str_copy(line);
    build->manifest.warm_user = user ? str_copy(user) : NULL;
}

static int describe_origin(struct build *build, struct error *error)
{
    const struct capture *capture = build->capture;
    const struct snap_manifest *base = build->base ? &build->base->manifest : NULL;
    struct snap_manifest *manifest = &build->manifest;
    char *const *setup = build->plan->command;
    describe_warming(build, base);
    if (base != NULL && setup[0] == NULL) {
        manifest->directory = str_copy(base->directory);
        manifest->gated = base->gated;
        vec_each (word, &base->words)
            strlist_add(&manifest->words, *word);
        return 0;
    }
    manifest->gated = build->spec.tap.device != NULL;
    plan_forward(build->plan, FOR_FCBOOT, &manifest->words);
    add_option(&manifest->words, "--from", capture->from);
    add_option(&manifest->words, "--warm", capture->warm);
    if (setup[0] != NULL)
        strlist_add(&manifest->words, "--");
    strlist_add_all(&manifest->words, setup);
    manifest->directory = getcwd(NULL, 0);
    return manifest->directory ? 0 : fail_errno(error, "cannot find the working directory");
}

static int describe_machine(struct build *build, struct error *error)
{
    const struct vm_spec *spec = &build->spec;
    struct snap_manifest *manifest = &build->manifest;
    manifest->vmm = str_copy(spec->vmm.kind == VMM_QEMU ? "qemu" : "firecracker");
    manifest->kvm = spec->vmm.accelerated;
    manifest->cpu = platform_cpu();
    manifest->cpu_bits = platform_cpu_bits();
    manifest->cpu_flags = platform_cpu_flags();
    manifest->host_kernel = platform_kernel();
    manifest->vcpus = spec->vcpus;
    manifest->ram = spec->ram;
    manifest->disk = spec->disk;
    manifest->network = spec->vmm.kind == VMM_QEMU || dummy_tap_is_possible();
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

static int prepare(struct build *build, struct error *error)
{
    struct vm_spec *spec = &build->spec;
    build->target = snap_target(build->capture->target, error);
    if (build->target == NULL ||
        (build->capture->from ? settle_from(build, error)
                              : vm_spec_settle(spec, build->plan, error)) < 0 ||
        describe_origin(build, error) < 0 || describe_machine(build, error) < 0)
        return -1;
    if (build->plan->command[0] == NULL)
        return 0;
    spec->layer = LAYER_WRITTEN;
    if (spec->parts[PART_LAYER] < 0)
        spec->parts[PART_LAYER] = disk_make(spec->disk, error);
    return spec->parts[PART_LAYER] < 0 ? -1 : 0;
}

static int prepare_second_boot(struct build *build, struct error *error)
{
    struct vm_spec *spec = &build->spec;
    int *parts = spec->parts;
    vm_spec_drop_tap(spec);
    spec->saved = true;
    spec->network = build->manifest.network;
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

static int boot_and_save(struct build *build, struct session *session, struct error *error)
{
    const struct plan *plan = build->plan;
    char *warm = build->manifest.warm;
    if (session_open(session, &build->spec, vm_time_limit(plan), error) < 0 ||
        vm_wall_drop_capabilities(error) < 0 || session_await_guest(session, error) < 0 ||
        step_setup(session, &build->spec, error) < 0)
        return -1;
    /* This loads the shell and libc into the memory that clones share. An image may have no sh. */
    if (step_warm_up(session, (char *[]){"sh", "-c", "exec true", NULL}, NULL, -1, error) < 0)
        return -1;
    const int status = warm ? step_warm_up(session, (char *[]){"sh", "-c", warm, NULL},
                                           build->manifest.warm_user, STDERR_FILENO, error)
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
    struct build *build = context;
    if (prepare_second_boot(build, error) < 0)
        return -1;
    const int status = boot_and_save(build, session, error);
    session_close(session);
    if (status != 0)
        return status;
    if (pack_disk(&build->spec, error) < 0)
        return -1;
    build->manifest.created = (uint64_t)time(NULL);
    return snap_publish(build->target, &build->manifest, build->spec.parts, error);
}

int capture_run(struct plan *plan, const struct capture *capture)
{
    struct build build = {.plan = plan, .capture = capture, .spec = VM_SPEC_EMPTY};
    struct follow_up follow_up = {.spec = &build.spec, .proceed = save, .context = &build};
    struct error error;
    int status;
    if (prepare(&build, &error) < 0) {
        status = refuse(&error);
        struct event event = event_begin_end(OUTCOME_FAILURE, status);
        event_end(&event);
    } else {
        strlist_add_all(&follow_up.own,
                        (char *[]){build.target, build.base ? build.base->path : NULL, NULL});
        status = vm_run_before(plan, capture->changes, &follow_up);
    }
    strlist_free(&follow_up.own);
    snap_manifest_free(&build.manifest);
    vm_spec_free(&build.spec);
    snapshot_close(build.base);
    free(build.target);
    return status;
}
