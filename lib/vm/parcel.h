/* A short message on a Unix socket, with descriptors. Both functions set errno only. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

enum {
    PARCEL_FDS = 2
};

/* Never waits, and raises no SIGPIPE. */
int parcel_send(int socket, const char *text, const int *fds, size_t count);
/*
 * Returns the length of the text, which gets a NUL; 0 if the peer has gone; or -1. Those of the
 * `count` descriptors that did not come are -1.
 */
MUST_CHECK ssize_t parcel_receive(int socket, char *text, size_t size, int *fds, size_t count);
