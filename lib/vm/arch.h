/* What a microVM owes to the host's architecture. One arch-*.c is built; it needs only lib/base. */
#pragma once

#include "base/text.h"
#include "vm/host.h"

struct arch {
    const char *qemu_program;
    /* Debian's packages. */
    const char *qemu_package;
    const char *kernel_package;
    /* What to do if there is no /dev/kvm. */
    const char *kvm_advice;
    /* QEMU's options for the board and the processor, with KVM and without. */
    const char *qemu_accelerated;
    const char *qemu_emulated;
    /* Whether VMMs take a kernel as an ELF file. */
    bool boots_elf;
};

extern const struct arch arch;

/* Fails if the processor is known to give KVM no help, whatever /dev/kvm may say. */
MUST_CHECK int arch_check_virtualization(struct error *error);
/* Adds the kernel arguments for the console, the reset and the clock, each with a space after it.
 */
void arch_add_kernel_arguments(struct text *line, const struct vmm_choice *vmm);
/* Adds to Firecracker's configuration whatever keeps a guest from running machines of its own. */
void arch_add_firecracker_processor(struct text *json);

/* The processor's maker, model and revision. The caller frees it. */
char *arch_cpu(void);
/* Its features as words of bits, which are quick to get. The caller frees them. */
char *arch_cpu_bits(void);
/* How the line of /proc/cpuinfo that names those features begins. */
extern const char arch_cpu_flags_key[];
