/* What a saved machine is tied to on its host. Each function's caller frees the text. */
#pragma once

#include "vm/host.h"

/* The processor's maker, family, model, stepping and name. */
char *platform_cpu(void);
/* Its features as words of bits, which are quick to get, and as the kernel's names, apart by
 * spaces. */
char *platform_cpu_bits(void);
char *platform_cpu_flags(void);
/* The running kernel's release. */
char *platform_kernel(void);
/* What the VMM says that its version is. Fails for one that cannot be trusted to restore. */
char *platform_vmm_version(const struct vmm_choice *vmm, struct error *error);
