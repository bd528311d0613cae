/*
 * Puts the XDP program on a device: in its driver if that takes it, and else at the start of the
 * kernel's receive path. It only drops early. The TC program must be on the device first, since
 * XDP is not shown every frame, nor all of each.
 */
#pragma once

#include "base/error.h"

/* Fails if the device has an XDP program that is not egressctl's. */
MUST_CHECK int xdp_check_free(int device, struct error *error);
/* Replaces egressctl's earlier program in one step, and never another's. */
MUST_CHECK int xdp_attach(int device, int program, struct error *error);
/* Returns 1 if it removed egressctl's program, 0 if there was none, or -1. */
MUST_CHECK int xdp_detach(int device, struct error *error);
/* Sets `*mode` to "native" or "generic", or to NULL if egressctl has no program there. */
MUST_CHECK int xdp_mode(int device, const char **mode, struct error *error);
