/* From what --kernel names to what a VMM boots. */
#pragma once

#include "base/error.h"

struct vm_kernel {
    /* Real paths. */
    char *elf;
    /* NULL when the initramfs is in `initrd_fd`, a memfd. */
    char *initrd;
    int initrd_fd;
};

/*
 * `source` is a directory from `rootfsmk --kernel`; a vmlinux that needs no modules; or a vmlinuz
 * or kernel package, which rootfsmk prepares once, into the cache.
 */
MUST_CHECK int vm_kernel_find(const char *source, struct vm_kernel *kernel, struct error *error);
void vm_kernel_free(struct vm_kernel *kernel);
