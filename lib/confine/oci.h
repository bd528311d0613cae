/*
 * A Docker or OCI seccomp profile, or a whole OCI config.json, compiled by libseccomp as a runtime
 * would for a container with no capabilities.
 */
#pragma once

#include "confine/bpf.h"

/* `flags` gets the profile's SECCOMP_FILTER_FLAG_ bits. */
MUST_CHECK int oci_compile(const char *json, bpf_code *code, unsigned *flags, struct error *error);
