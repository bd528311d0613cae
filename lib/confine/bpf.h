/*
 * A filter as classic BPF.
 *
 * libseccomp cannot say "this call, except with these arguments", and it spends a comparison on
 * each call, which the kernel then compiles at every start. A search over runs of calls with the
 * same action is a fraction of the size and takes microseconds to make.
 */
#pragma once

#include <linux/filter.h>

#include "confine/filter.h"

typedef VEC(struct sock_filter) bpf_code;

void bpf_compile(const struct filter *filter, bpf_code *code);
/* Adds instructions that decide one call, and leave any other to those that follow. */
void bpf_add_exception(bpf_code *code, uint32_t arch, int call, uint32_t action);
/* The same for the calls from `first` up to but not including `end`. */
void bpf_add_range(bpf_code *code, uint32_t arch, uint32_t first, uint32_t end, uint32_t action);
/* For every thread; `flags` are more SECCOMP_FILTER_FLAG_ bits. Needs no_new_privs. */
MUST_CHECK int bpf_load(const bpf_code *code, unsigned flags, struct error *error);
