/*
 * From the initramfs to the image, as process 1.
 *
 * The kernel hands init the variable FCINIT from its command line: a list that holds "vsock" or
 * "serial" for the channel, and "net" if there is a network device. With "upper" a third disk takes
 * the writes to the root; with "lower" it holds earlier ones. "saved" says that the machine will be
 * saved, and restored any number of times.
 */
#pragma once

#include "base/error.h"

/* Mounts /dev and loads the modules that this machine needs. */
MUST_CHECK int boot_drivers(const char *devices, struct error *error);
/* Returns the channel to the host. */
MUST_CHECK int boot_connect(const char *devices, struct error *error);
/*
 * Makes the root an overlay of the read-only disk and the writable one. Returns a directory on the
 * latter that is outside that root.
 */
MUST_CHECK int boot_root(const char *devices, struct error *error);
