/*
 * What differs between VMMs.
 *
 * A VMM runs in a directory of its own, where links with fixed names lead to its files. So its
 * configuration holds no path of the user's, and its sockets have short addresses.
 */
#pragma once

#include "base/strlist.h"
#include "base/text.h"
#include "vm/spec.h"

#define DRIVER_KERNEL "kernel"
#define DRIVER_INITRD "initrd"
#define DRIVER_ROOT "root"
#define DRIVER_DISK "disk"

/* The VMM's descriptors beyond the standard ones. None leads to the host's file systems. */
enum {
    DRIVER_FD_DISK = 3,
    DRIVER_FD_INITRD,
    DRIVER_FD_CHANNEL,
    DRIVER_FD_END
};

struct launch {
    const struct vm_spec *spec;
    int directory;
    /* The VMM's arguments. */
    struct strlist words;
    /* What it gets as DRIVER_FD_CHANNEL, or -1. */
    int their_end;
    /* The channel, or a socket on which it will come. */
    int our_end;
    bool must_accept;
};

MUST_CHECK int firecracker_prepare(struct launch *launch, struct error *error);
MUST_CHECK int qemu_prepare(struct launch *launch, struct error *error);

/* The kernel arguments that suit both. `link` is "vsock" or "serial". The caller frees them. */
static inline char *driver_kernel_arguments(const struct vm_spec *spec, const char *link)
{
    return str_format("console=ttyS0 quiet panic=-1 audit=0 cryptomgr.notests swiotlb=noforce "
                      "i8042.noaux i8042.nomux i8042.dumbkbd FCINIT=%s%s",
                      link, spec->tap.device ? ",net" : "");
}
