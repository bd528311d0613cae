/* What differs between VMMs. */
#pragma once

#include "base/strlist.h"
#include "base/text.h"
#include "vm/arch.h"
#include "vm/files.h"
#include "vm/monitor.h"
#include "vm/spec.h"

/* What a snapshot's network device is made with: the same as egressctl's, so that one fits. */
#define DRIVER_TAP "cordon0"
#define DRIVER_MAC "02:00:c6:12:00:02"

struct launch {
    const struct vm_spec *spec;
    int directory;
    struct monitor *monitor;
    /* The VMM's arguments. */
    struct strlist words;
    /* What it gets as each descriptor, or -1. They are closed once it has started. */
    int fds[DRIVER_FD_END];
    /* The channel, or a socket on which it will come. */
    int our_end;
    bool must_accept;
};

struct driver {
    /* For a restore, this also tells the monitor what to say. */
    int (*prepare)(struct launch *launch, struct error *error);
    /* Tells the monitor what stops the machine and saves it. */
    int (*save)(struct monitor *monitor, const struct vm_spec *spec, struct error *error);
    void (*resume)(struct monitor *monitor);
    /* The guest notices no restore on its channel, and so sends no second HELLO frame. */
    bool channel_lasts;
};

extern const struct driver firecracker_driver;
extern const struct driver qemu_driver;

/* The kernel's arguments. `link` is "vsock" or "serial". The caller frees them. */
static inline char *driver_kernel_arguments(const struct vm_spec *spec, const char *link)
{
    static const char *const layers[] = {
        [LAYER_NONE] = "", [LAYER_WRITTEN] = ",upper", [LAYER_READ] = ",lower"};
    struct text line = {0};
    arch_add_kernel_arguments(&line, &spec->vmm);
    /* Emulation does not speculate, and reuses translated code only at the same address. */
    if (!spec->vmm.accelerated)
        text_add(&line, "mitigations=off norandmaps init_on_alloc=0 ");
    text_addf(&line, "quiet panic=-1 audit=0 cryptomgr.notests swiotlb=noforce FCINIT=%s%s%s%s",
              link, spec->network ? ",net" : "", layers[spec->layer], spec->saved ? ",saved" : "");
    return text_take(&line);
}
