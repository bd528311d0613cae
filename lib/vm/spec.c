#include "vm/spec.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cgroup/cgroup.h"
#include "chain/walls.h"
#include "store/chosen.h"
#include "vm/disk.h"

#define MIB (UINT64_C(1) << 20)
#define NO_ROOT "no root image; name one with --image, or give --rootfs one that rootfsmk has made"

/* Only so that the commonest mistake, a tar in the image's place, is named before a boot. */
static int check_image(const char *path, struct error *error)
{
    enum {
        MAGIC_OFFSET = 1080
    };
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char magic[2] = {0};
    if (fd < 0 || pread(fd, magic, sizeof(magic), MAGIC_OFFSET) < 0)
        error_set_errno(error, "cannot read the root image %s", path);
    else if (memcmp(magic, "\x53\xef", sizeof(magic)) != 0)
        error_set(error, "%s is not an ext4 image", path);
    else
        return 0;
    return fail_advise(error, "rootfsmk makes one");
}

int vm_spec_find_rootfs(struct vm_spec *spec, struct plan *plan, const char *otherwise,
                        struct error *error)
{
    const char *named = plan_path(plan, KEY_ROOTFS);
    const char *path = named ? named : otherwise;
    if (chosen_image_check(plan, true, error) < 0)
        return -1;
    if (plan_last(plan, KEY_IMAGE) != NULL) {
        if (named != NULL)
            return fail(error, "--image and --rootfs do not go together");
        if (chosen_image_open(plan, IMAGE_EXT4, &spec->image, error) < 0)
            return -1;
        path = spec->image.path;
    }
    if (path == NULL)
        return fail(error, NO_ROOT);
    if (check_image(path, error) < 0)
        return named ? fail_at(plan_last(plan, KEY_ROOTFS), error) : -1;
    spec->rootfs = realpath(path, NULL);
    return spec->rootfs ? 0 : fail_errno(error, "cannot resolve %s", path);
}

static int ask_for_tap(struct error *error)
{
    AUTO_CLOSE int line = note_take_fd(NOTE_TAP_LINE);
    char answer[sizeof(error->text)] = "";
    if (line < 0)
        return 0;
    if (send(line, "", 1, MSG_NOSIGNAL) < 0 || recv(line, answer, sizeof(answer) - 1, 0) <= 0)
        return fail(error, "the gate has not made a TAP for the guest");
    if (*answer != '+')
        return fail(error, "%s", answer + 1);
    note_set(NOTE_TAP, answer + 1);
    return 0;
}

/* The fields go into QEMU's options, so they are held to the letters that they need. */
static int read_tap(struct tap *tap, struct error *error)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEF0123456789,.:/-_";
    if (ask_for_tap(error) < 0)
        return -1;
    const char *announced = note_get(NOTE_TAP);
    if (announced == NULL)
        return 0;
    AUTO_STRLIST struct strlist fields = {0};
    strlist_add_split(&fields, announced, ',');
    if (fields.count != 4 || announced[strspn(announced, plain)] != '\0')
        return fail(error, "the gate's TAP is not DEVICE,MAC,ADDRESS/PREFIX,GATEWAY");
    *tap = (struct tap){.device = str_copy(fields.items[0]),
                        .mac = str_copy(fields.items[1]),
                        .address = str_copy(fields.items[2]),
                        .gateway = str_copy(fields.items[3])};
    return 0;
}

const char *vm_spec_vmm_name(const struct plan *plan, const char *otherwise)
{
    static const char *const vmms[] = {"firecracker", "qemu", "auto"};
    const struct rule *rule = plan_last(plan, KEY_VMM);
    return rule ? vmms[rule->number] : otherwise;
}

int vm_spec_begin(struct vm_spec *spec, struct plan *plan, struct error *error)
{
    *spec = VM_SPEC_EMPTY;
    spec->vcpus = (unsigned)plan_number(plan, KEY_VCPUS, 1);
    spec->ram = plan_number(plan, KEY_RAM, 512 * MIB);
    spec->disk = plan_number(plan, KEY_DISK, 1024 * MIB);
    spec->effort = &plan->effort;
    const int result = read_tap(&spec->tap, error);
    spec->network = spec->tap.device != NULL;
    return result;
}

static int try_cgroup(struct plan *plan, struct error *error)
{
    struct cgroup_limits limits = CGROUP_NO_LIMITS;
    if (!best_effort_allows(&plan->effort, "memory"))
        limits.of[CONTROLLER_MEMORY] = 1024 * MIB;
    if (!best_effort_allows(&plan->effort, "pids"))
        limits.of[CONTROLLER_PIDS] = 64;
    struct cgroup group;
    if (cgroup_create(&group, &limits, &plan->effort, error) < 0)
        return fail_prefix(error, "no cgroup for the VMM");
    cgroup_remove(&group);
    return 0;
}

/* Before an image is pulled, and all in one message. */
static int find_machine(struct vm_spec *spec, struct plan *plan, char **kernel, struct error *error)
{
    const bool is_free = plan_number(plan, KEY_VM, false) || plan_last(plan, KEY_IMAGE);
    const char *named = plan_path(plan, KEY_KERNEL);
    AUTO_STRLIST struct strlist missing = {0};
    if (!plan_last(plan, KEY_IMAGE) && !plan_last(plan, KEY_ROOTFS))
        strlist_add(&missing, NO_ROOT);
    if (vm_host_choose(vm_spec_vmm_name(plan, is_free ? "kvm" : "firecracker"), &spec->vmm, error) <
        0)
        strlist_add(&missing, error->text);
    *kernel = named ? str_copy(named) : vm_host_kernel(error);
    if (*kernel == NULL)
        strlist_add(&missing, error->text);
    /* Alone, its lack is named when the VMM starts. */
    if (missing.count > 0 && try_cgroup(plan, error) < 0)
        strlist_add(&missing, error->text);
    if (missing.count < 2)
        return missing.count > 0 ? fail(error, "%s", missing.items[0]) : 0;
    AUTO_TEXT struct text all = {0};
    for (size_t i = 0; i < missing.count; i++)
        text_addf(&all, " (%zu) %s.", i + 1, missing.items[i]);
    return fail(error, "a VM lacks %zu things here.%s", missing.count, all.data);
}

int vm_spec_settle(struct vm_spec *spec, struct plan *plan, struct error *error)
{
    AUTO_FREE char *kernel = NULL;
    if (vm_spec_begin(spec, plan, error) < 0 ||
        (plan_last(plan, KEY_ROOTFS) && vm_spec_find_rootfs(spec, plan, NULL, error) < 0) ||
        find_machine(spec, plan, &kernel, error) < 0 ||
        (spec->rootfs == NULL && vm_spec_find_rootfs(spec, plan, NULL, error) < 0))
        return -1;
    return vm_kernel_find(kernel, &spec->kernel, error);
}

static int make_file(const char *name, off_t size, struct error *error)
{
    AUTO_CLOSE int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || (size > 0 && (ftruncate(fd, size) < 0 ||
                                fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK) < 0)))
        return fail_errno(error, "cannot make a file in memory");
    return fd_take(&fd);
}

int vm_spec_prepare_saving(struct vm_spec *spec, struct error *error)
{
    const struct snapshot *base = spec->snapshot;
    int *parts = spec->parts;
    spec->saved = true;
    parts[PART_MEMORY] = base != NULL && !vm_spec_maps_snapshot(spec)
                             ? snapshot_copy_part(base, PART_MEMORY, error)
                             : make_file("memory", (off_t)(spec->ram / MIB * MIB), error);
    if (parts[PART_MEMORY] < 0)
        return -1;
    parts[PART_STATE] =
        base ? snapshot_copy_part(base, PART_STATE, error) : make_file("state", 0, error);
    if (parts[PART_STATE] < 0)
        return -1;
    parts[PART_DISK] =
        base ? snapshot_copy_part(base, PART_DISK, error) : disk_make(spec->disk, error);
    return parts[PART_DISK] < 0 ? -1 : 0;
}

void vm_spec_drop_tap(struct vm_spec *spec)
{
    free(spec->tap.device);
    free(spec->tap.mac);
    free(spec->tap.address);
    free(spec->tap.gateway);
    spec->tap = (struct tap){0};
}

void vm_spec_free(struct vm_spec *spec)
{
    free(spec->vmm.program);
    vm_kernel_free(&spec->kernel);
    free(spec->rootfs);
    stored_image_close(&spec->image);
    vm_spec_drop_tap(spec);
    snapshot_close(spec->snapshot);
    lease_close(&spec->lease);
    for (size_t i = 0; i < COUNT_OF(spec->parts); i++)
        cleanup_close(&spec->parts[i]);
    *spec = VM_SPEC_EMPTY;
}
