/* A microVM as the policy and the host have settled it. */
#pragma once

#include <stdint.h>

#include "plan/plan.h"
#include "store/images.h"
#include "vm/host.h"
#include "vm/kernel.h"
#include "vm/lease.h"

/* What the gate says in NOTE_TAP. `device` is NULL without a network. */
struct tap {
    char *device;
    char *mac;
    /* IP/PREFIX */
    char *address;
    char *gateway;
};

/* A disk of its own for the writes to the root, which outlasts the VM. */
enum layer {
    LAYER_NONE,
    LAYER_WRITTEN,
    LAYER_READ
};

struct vm_spec {
    struct vmm_choice vmm;
    /* Empty for a restore. */
    struct vm_kernel kernel;
    /* A real path. */
    char *rootfs;
    /* With --image. */
    struct stored_image image;
    unsigned vcpus;
    /* In bytes. */
    uint64_t ram;
    uint64_t disk;
    struct tap tap;
    /* The machine has a network device. Without a TAP, that leads nowhere. */
    bool network;
    struct best_effort *effort;

    /* What to restore, or NULL for a cold boot. */
    struct snapshot *snapshot;
    /* A clone of that from a pool, which vmm_start takes over. */
    struct lease lease;

    enum layer layer;
    /* The machine is to be saved. */
    bool saved;
    /* While a snapshot is made: memfds for its files, or -1. */
    int parts[PARTS_INSIDE];
};

#define VM_SPEC_EMPTY \
    ((struct vm_spec){.kernel.initrd_fd = -1, .lease = LEASE_NONE, .parts = {-1, -1, -1, -1}})

/* For a cold boot. Finds the VMM, and prepares the kernel. Call vm_spec_free even if it fails. */
MUST_CHECK int vm_spec_settle(struct vm_spec *spec, struct plan *plan, struct error *error);
void vm_spec_free(struct vm_spec *spec);
void vm_spec_drop_tap(struct vm_spec *spec);
/* Whether Firecracker, which has no device without a TAP, needs one that leads nowhere. */
static inline bool vm_spec_needs_dummy_tap(const struct vm_spec *spec)
{
    return spec->network && spec->tap.device == NULL && spec->vmm.kind == VMM_FIRECRACKER;
}

/* The steps of vm_spec_settle. `otherwise` is the value to use if the policy has none. */
MUST_CHECK int vm_spec_begin(struct vm_spec *spec, struct plan *plan, struct error *error);
MUST_CHECK int vm_spec_find_rootfs(struct vm_spec *spec, struct plan *plan, const char *otherwise,
                                   struct error *error);
const char *vm_spec_vmm_name(const struct plan *plan, const char *otherwise);
