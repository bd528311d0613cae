/* A running VMM, confined, in a session and a cgroup of its own. It dies with this process. */
#pragma once

#include "base/child.h"
#include "base/dirs.h"
#include "cgroup/cgroup.h"
#include "vm/console.h"
#include "vm/monitor.h"
#include "vm/spec.h"

struct vmm {
    /* The head of the chain that ends in the VMM, or 0. */
    pid_t pid;
    /* For a pool's VMM, which ends when this is closed; or -1. */
    int pool;
    struct console console;
    struct monitor monitor;
    /* When this is readable, call vmm_connect. -1 once the guest will not dial again. */
    int guest_socket;
    bool must_accept;
    /* The guest sent its HELLO frame before it was saved, or to the pool. */
    bool said_hello;
    struct run_directory directory;
    /* With spec->is_pooled: the VM's end of a cable, or -1. */
    int cable;
    bool has_cgroup;
    struct cgroup cgroup;
    /* Once it has stopped, if events are on and it had a cgroup. */
    bool has_usage;
    struct cgroup_usage usage;
};

/* Call first, on zeroes. */
void vmm_init(struct vmm *vmm);
/* `signals` is this process's, from child_prepare. Call vmm_stop even after a failure. */
MUST_CHECK int vmm_start(struct vmm *vmm, struct vm_spec *spec, const struct child *signals,
                         struct error *error);
/*
 * Returns the channel to the guest. The VMM has opened its files by then, so this removes its
 * directory: the guest can make no second connection, and a kill leaves nothing. Only a guest that
 * will dial again after it is saved keeps it.
 */
MUST_CHECK int vmm_connect(struct vmm *vmm, const struct vm_spec *spec, struct error *error);
/* Tells the monitor to stop the machine, and to write its memory and state to spec->parts. */
MUST_CHECK int vmm_save(struct vmm *vmm, const struct vm_spec *spec, struct error *error);
/* Tells it to go on after that. Returns whether the channel to the guest has lasted. */
bool vmm_resume(struct vmm *vmm, const struct vm_spec *spec);
/* Gives it `patience_ms` to end by itself, then ends it, and waits until it has gone. */
void vmm_stop(struct vmm *vmm, int patience_ms);
/* Like vmm_stop, but kills it, and leaves the waiting and the cgroup to a process of their own. */
void vmm_abandon(struct vmm *vmm);
