/*
 * How a VMM finds its files.
 *
 * It runs in a directory of its own, where links with fixed names lead to them. So neither its
 * configuration nor a snapshot holds a path of the user's, and its sockets have short addresses.
 */
#pragma once

#define DRIVER_KERNEL "kernel"
#define DRIVER_INITRD "initrd"
#define DRIVER_ROOT "root"
#define DRIVER_LAYER "layer"
#define DRIVER_DISK "disk"
#define DRIVER_MEMORY "memory"

/* The VMM's descriptors beyond the standard ones. None leads to the host's file systems. */
enum {
    DRIVER_FD_DISK = 3,
    DRIVER_FD_INITRD,
    DRIVER_FD_CHANNEL,
    DRIVER_FD_MONITOR,
    DRIVER_FD_LAYER,
    DRIVER_FD_MEMORY,
    DRIVER_FD_STATE,
    DRIVER_FD_END
};
