#include "vm/arch.h"

#include <fcntl.h>
#include <sys/auxv.h>

#include "base/file.h"

#define MAIN_ID "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1"
#define BOARD "-M virt,acpi=off,gic-version=max,its=off,virtualization=off"

const struct arch arch = {
    .qemu_program = "qemu-system-aarch64",
    .qemu_package = "qemu-system-arm",
    .kernel_package = "linux-image-cloud-arm64",
    .kvm_advice = "the firmware or the hypervisor must start Linux at EL2",
    .qemu_accelerated = BOARD " -accel kvm -cpu host",
    /* The standard algorithm for pointer authentication is very slow to emulate. */
    .qemu_emulated = BOARD " -accel tcg,tb-size=256 -cpu max,pauth-impdef=on",
};

const char arch_cpu_flags_key[] = "\nFeatures";

/* Linux makes /dev/kvm only if it has EL2. */
int arch_check_virtualization(struct error *error)
{
    (void)error;
    return 0;
}

/* The device tree tells of the clock, and of PSCI for the reset. */
void arch_add_kernel_arguments(struct text *line, const struct vmm_choice *vmm)
{
    text_add(line, vmm->kind == VMM_QEMU ? "console=ttyAMA0 " : "console=ttyS0 ");
}

/* A guest gets EL2 only if its VMM asks KVM for that, which Firecracker does not. */
void arch_add_firecracker_processor(struct text *json)
{
    (void)json;
}

/* Cores may differ, so this is the first one's register and not that of the one it runs on. */
char *arch_cpu(void)
{
    AUTO_TEXT struct text id = {0};
    struct error unreadable;
    if (file_read(AT_FDCWD, MAIN_ID, 64, &id, &unreadable) < 0 || id.length == 0)
        return str_copy("an unknown aarch64 processor");
    return str_format("MIDR %s", str_trim(id.data));
}

char *arch_cpu_bits(void)
{
    return str_format("%lx-%lx", getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
}
