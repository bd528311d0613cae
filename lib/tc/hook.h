/*
 * Puts the TC program on a device's ingress: with TCX from Linux 6.6 on, and else with clsact. The
 * device holds the program, so it stays when egressctl ends.
 */
#pragma once

#include "base/error.h"

/* Declared only, so that this header needs no libbpf. */
struct tc_filter;

/* Returns 1 and opens the filter if the device has one, or 0, or -1. */
MUST_CHECK int hook_find(int device, struct tc_filter *filter, struct error *error);
/* `previous` is the program to replace in one step, or -1. */
MUST_CHECK int hook_attach(int device, int program, int previous, struct error *error);
MUST_CHECK int hook_detach(int device, int program, struct error *error);
/* "tcx" or "clsact". */
const char *hook_kind(int device);
