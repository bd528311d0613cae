#include "vm/capture.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "base/program.h"
#include "chain/link.h"
#include "snap/publish.h"
#include "vm/disk.h"
#include "vm/dummy_tap.h"
#include "vm/restore.h"
#include "vm/run.h"
#include "vm/saving.h"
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
    if (base != NULL && base->manifest.is_fork)
        return fail(error,
                    "%s was saved from a held VM, whose files cannot be taken apart from its "
                    "memory; hold a clone of it, and save that with --from-hold",
                    base->path);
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

static int prepare(struct build *build, struct error *error)
{
    struct vm_spec *spec = &build->spec;
    build->target = snap_target(build->capture->target, error);
    if (build->target == NULL ||
        (build->capture->from ? settle_from(build, error)
                              : vm_spec_settle(spec, build->plan, error)) < 0 ||
        describe_origin(build, error) < 0 || saving_describe(spec, &build->manifest, error) < 0)
        return -1;
    build->manifest.network = spec->vmm.kind == VMM_QEMU || dummy_tap_is_possible();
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
    vm_spec_drop_tap(spec);
    spec->network = build->manifest.network;
    spec->layer = spec->parts[PART_LAYER] < 0 ? LAYER_NONE : LAYER_READ;
    return vm_spec_prepare_saving(spec, error);
}

static int boot_and_save(struct build *build, struct session *session, struct error *error)
{
    const struct plan *plan = build->plan;
    char *warm = build->manifest.warm;
    if (session_open(session, &build->spec, vm_time_limit(plan), error) < 0 ||
        vm_wall_drop_capabilities(error) < 0 || session_await_guest(session, error) < 0 ||
        step_setup(session, error) < 0)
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

static int save(void *context, struct session *session, struct error *error)
{
    struct build *build = context;
    if (prepare_second_boot(build, error) < 0)
        return -1;
    const int status = boot_and_save(build, session, error);
    session_close(session);
    return status != 0
               ? status
               : saving_publish(build->target, &build->manifest, build->spec.parts, -1, error);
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
