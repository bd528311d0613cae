/* What this host offers a microVM. Needs only lib/base, so that any program can ask. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum vmm_kind {
    VMM_FIRECRACKER,
    VMM_QEMU
};

struct vmm_choice {
    enum vmm_kind kind;
    /* KVM rather than software emulation. */
    bool accelerated;
    /* The real path of the program, which the caller frees. */
    char *program;
};

/*
 * Takes "firecracker", "qemu", "kvm" for either of them but never emulation, or "auto", which
 * reports why if it falls back.
 */
MUST_CHECK int vm_host_choose(const char *name, struct vmm_choice *choice, struct error *error);
/* The user's default kernel, or else the running one's image if it can be read. To be freed. */
char *vm_host_kernel(struct error *error);

/* A row of `cordon --doctor`. The detail says what was found, or how to get it. */
struct vm_finding {
    const char *subject;
    bool works;
    struct error detail;
};

enum {
    VM_FINDINGS = 4
};

/* KVM, Firecracker, QEMU and a guest kernel. Starts no process. */
void vm_host_examine(struct vm_finding findings[VM_FINDINGS]);
