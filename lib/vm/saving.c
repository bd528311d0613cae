#include "vm/saving.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#include "snap/publish.h"
#include "vm/platform.h"

static int describe_files(const struct vm_spec *spec, struct snap_file *files, struct error *error)
{
    const char *const paths[PART_COUNT] = {
        [PART_ROOTFS] = spec->rootfs,
        [PART_KERNEL] = spec->kernel.elf,
        [PART_INITRD] = spec->kernel.initrd,
        [PART_PROGRAM] = spec->vmm.program,
    };
    for (enum snap_part part = PARTS_INSIDE; part < PART_COUNT; part++) {
        if (paths[part] != NULL) {
            if (snap_file_describe(paths[part], &files[part], error) < 0)
                return -1;
        } else if (spec->snapshot != NULL && spec->snapshot->manifest.files[part].present) {
            /* A clone's kernel is the one that its snapshot was booted with. */
            files[part] = spec->snapshot->manifest.files[part];
            files[part].path = str_copy(files[part].path);
        }
    }
    return 0;
}

int saving_describe(const struct vm_spec *spec, struct snap_manifest *manifest, struct error *error)
{
    manifest->vmm = str_copy(spec->vmm.kind == VMM_QEMU ? "qemu" : "firecracker");
    manifest->kvm = spec->vmm.accelerated;
    manifest->cpu = platform_cpu();
    manifest->cpu_bits = platform_cpu_bits();
    manifest->cpu_flags = platform_cpu_flags();
    manifest->host_kernel = platform_kernel();
    manifest->vcpus = spec->vcpus;
    manifest->ram = spec->ram;
    manifest->disk = spec->disk;
    manifest->network = spec->network;
    manifest->vmm_version = platform_vmm_version(&spec->vmm, error);
    return manifest->vmm_version ? describe_files(spec, manifest->files, error) : -1;
}

int saving_publish(const char *target, struct snap_manifest *manifest,
                   const int parts[PARTS_INSIDE], int asker, struct error *error)
{
    struct stat disk;
    AUTO_CLOSE int packed = memfd_create("packed", MFD_CLOEXEC);
    if (packed < 0 || fstat(parts[PART_DISK], &disk) < 0 ||
        contents_pack(parts[PART_DISK], (uint64_t)disk.st_size, packed) < 0)
        return fail_errno(error, "cannot pack the guest's disk");
    int stored[PARTS_INSIDE];
    memcpy(stored, parts, sizeof(stored));
    stored[PART_DISK] = packed;
    manifest->created = (uint64_t)time(NULL);
    return snap_publish(target, manifest, stored, asker, error);
}
