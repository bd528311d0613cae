/* A running VMM, confined, in a session and a cgroup of its own. It dies with this process. */
#pragma once

#include "base/child.h"
#include "base/dirs.h"
#include "cgroup/cgroup.h"
#include "vm/console.h"
#include "vm/spec.h"

struct vmm {
    /* The head of the chain that ends in the VMM, or 0. */
    pid_t pid;
    struct console console;
    /* When this is readable, call vmm_connect. -1 afterwards. */
    int doorbell;
    bool must_accept;
    struct run_directory directory;
    bool has_cgroup;
    struct cgroup cgroup;
};

/* `signals` is this process's, from child_prepare. Call vmm_stop even after a failure. */
MUST_CHECK int vmm_start(struct vmm *vmm, const struct vm_spec *spec, const struct child *signals,
                         struct error *error);
/*
 * Returns the channel to the guest. The VMM has opened its files by then, so this removes its
 * directory: the guest can make no second connection, and a kill leaves nothing.
 */
MUST_CHECK int vmm_connect(struct vmm *vmm, struct error *error);
/* Gives it `patience_ms` to end by itself, then ends it, and waits until it has gone. */
void vmm_stop(struct vmm *vmm, int patience_ms);
