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
    /* It waits in a pool, for a caller who may bring a network: see cable.h. */
    bool is_pooled;
    struct best_effort *effort;

    /* What to restore, or NULL for a cold boot. */
    struct snapshot *snapshot;
    /* A clone of that from a pool, which vmm_start takes over. */
    struct lease lease;

    enum layer layer;
    /* The machine is to be saved. */
    bool saved;
    /* And to go on after that, any number of times. */
    bool goes_on;
    /* Then: memfds for a snapshot's files, or -1. */
    int parts[PARTS_INSIDE];
};

#define VM_SPEC_EMPTY \
    ((struct vm_spec){.kernel.initrd_fd = -1, .lease = LEASE_NONE, .parts = {-1, -1, -1, -1, -1}})

/* For a cold boot. Finds the VMM, and prepares the kernel. Call vm_spec_free even if it fails. */
MUST_CHECK int vm_spec_settle(struct vm_spec *spec, struct plan *plan, struct error *error);
void vm_spec_free(struct vm_spec *spec);
void vm_spec_drop_tap(struct vm_spec *spec);
/* Whether the guest was saved with its network up. */
static inline bool vm_spec_was_online(const struct vm_spec *spec)
{
    return spec->snapshot && spec->snapshot->manifest.is_fork && spec->snapshot->manifest.gated;
}

/*
 * Firecracker has no network device without a TAP, QEMU restores none that had one, and a cable
 * needs one to start from.
 */
static inline bool vm_spec_needs_dummy_tap(const struct vm_spec *spec)
{
    return spec->network && spec->tap.device == NULL &&
           (spec->vmm.kind == VMM_FIRECRACKER || vm_spec_was_online(spec) || spec->is_pooled);
}

/* QEMU saves only memory that is a shared file, so such a clone gets a copy of the snapshot's. */
static inline bool vm_spec_maps_snapshot(const struct vm_spec *spec)
{
    return spec->snapshot != NULL && !(spec->saved && spec->vmm.kind == VMM_QEMU);
}

/* Sets `saved`, and makes the files for the memory, the state and the disk. */
MUST_CHECK int vm_spec_prepare_saving(struct vm_spec *spec, struct error *error);

/* The steps of vm_spec_settle. `otherwise` is the value to use if the policy has none. */
MUST_CHECK int vm_spec_begin(struct vm_spec *spec, struct plan *plan, struct error *error);
MUST_CHECK int vm_spec_find_rootfs(struct vm_spec *spec, struct plan *plan, const char *otherwise,
                                   struct error *error);
const char *vm_spec_vmm_name(const struct plan *plan, const char *otherwise);
