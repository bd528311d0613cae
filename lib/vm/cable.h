/*
 * The network of a pool's clone. Its VMM started in a namespace of its own, before there was a
 * caller, and moving a device costs more than a restore. So its keeper carries the frames:
 *
 *     VMM --- dummy TAP --- packet socket --- keeper --- the TAP of the caller's gate
 *
 * The gate gets them as from a VMM, with all of its walls. The keeper does not look inside them.
 */
#pragma once

#include "base/error.h"

/* In the dummy TAP's namespace: brings that up, and sends the VM's end of a cable on `line`. */
MUST_CHECK int cable_offer(int line, struct error *error);
/* Waits for that. Gives -1 if there is none. */
int cable_receive(int line);
/* The gate's end, opened by the caller in its namespace. Sets errno only. */
int cable_open_tap(const char *device);
/* Moves the frames that are waiting. Those that find no room are lost, as on any network. */
void cable_carry(int from, int to);
