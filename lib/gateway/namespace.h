/*
 * The command's network namespace. It has no device that leads anywhere. One route makes every
 * address local, and one nftables rule hands each TCP connection to a single transparent listener.
 * The namespace belongs to a user namespace in which the command has no capability.
 */
#pragma once

#include "base/error.h"
#include "plan/address.h"

#define TAP_NAME "cordon0"
/* The same in every run, as the addresses are, so that each clone of a snapshot fits. */
// clang-format off
#define TAP_GUEST_MAC {0x02, 0x00, 0xc6, 0x12, 0x00, 0x02}
// clang-format on

MUST_CHECK int namespace_route(struct error *error);
/* After that: gives the address of the inside to a guest. Returns the index of its TAP device. */
MUST_CHECK int namespace_add_tap(struct error *error);
/* As in NOTE_TAP and CORDON_TAP. The caller frees it. */
char *namespace_describe_tap(void);
