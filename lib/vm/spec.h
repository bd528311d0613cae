/* A microVM as the policy and the host have settled it. */
#pragma once

#include <stdint.h>

#include "policy/invocation.h"
#include "vm/host.h"
#include "vm/kernel.h"

/* What egressctl announces in CORDON_TAP. `device` is NULL without a network. */
struct tap {
    char *device;
    char *mac;
    /* IP/PREFIX */
    char *address;
    char *gateway;
};

struct vm_spec {
    struct vmm_choice vmm;
    struct vm_kernel kernel;
    /* A real path. */
    char *rootfs;
    unsigned vcpus;
    /* In bytes. */
    uint64_t ram;
    uint64_t disk;
    struct tap tap;
    struct best_effort *effort;
};

/* Also finds the VMM, and prepares the kernel if need be. Call vm_spec_free even after a failure.
 */
MUST_CHECK int vm_spec_settle(struct vm_spec *spec, struct invocation *invocation,
                              struct error *error);
void vm_spec_free(struct vm_spec *spec);
