/* The chain of nswrap, llwrap and scwrap that a VMM runs in. */
#pragma once

#include "base/strlist.h"
#include "vm/spec.h"

struct confinement {
    /* The first word is a path. */
    struct strlist words;
};

/*
 * The VMM gets its program, the kernel or snapshot and the root image to read, KVM and its TAP, and
 * `directory`, in which the chain must start. It has no capabilities, no IP sockets, and none of
 * the caller's variables.
 */
MUST_CHECK int confinement_make(const struct vm_spec *spec, const char *directory,
                                const struct strlist *arguments, struct confinement *chain,
                                struct error *error);
/* Replaces this process with the chain. Returns only on failure. */
MUST_CHECK int confinement_enter(const struct confinement *chain, struct error *error);
void confinement_free(struct confinement *chain);
