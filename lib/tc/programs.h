/* What loading either eBPF program takes: the table of bpf/lookup.bpf.h, and its reports. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "net/journal.h"
#include "net/table.h"

/* Whether this process has the capabilities to load eBPF, in the first user namespace. */
bool programs_may_load(void);

/* Sizes a skeleton that is open for a table. The constants have one name in every skeleton. */
#define PROGRAM_FIT(skeleton, table)                                             \
    do {                                                                         \
        (skeleton)->rodata->segment_step = search_step((table)->segments.count); \
        (skeleton)->rodata->bucket_step = search_step((table)->fullest);         \
        (skeleton)->rodata->span_step = search_step((table)->widest);            \
        (skeleton)->rodata->nesting = (table)->nesting;                          \
    } while (0)
uint32_t search_step(size_t count);

/* Keeps libbpf from printing. Call it before opening a skeleton. */
void programs_prepare(void);
/* Loads an open object, and fills in and freezes its table. `what` is for the error. */
MUST_CHECK int program_load(struct bpf_object *object, const struct net_table *table,
                            const char *what, struct error *error);
/* Writes the first `count` entries of an array. Sets errno only. */
int array_fill(int map, const void *values, size_t count);

/* Turns the reports in a ring buffer into decisions. Poll the map for them. */
struct reports *reports_open(int map, const char *event, struct journal *journal,
                             struct error *error);
void reports_drain(struct reports *reports);
void reports_close(struct reports *reports);
