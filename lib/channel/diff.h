/* How a tree differs from its ledger. The host and an agent both find their changes this way. */
#pragma once

#include "channel/ledger.h"
#include "channel/notifier.h"
#include "channel/tree.h"

struct diff_scan {
    const char *root;
    /* The ledger's file, or -1 for an empty one. */
    int ledger;
    /* The rest may be NULL or 0. */
    const struct notifier *notifier;
    /* Asked only about what is new or changed. What it turns down counts as absent. */
    tree_filter *admit;
    /* Whether to look into a directory. By default, yes if it can be read. */
    tree_filter *enter;
    void *context;
    /* A file changed from this time on is noted as matching no version, as a copy may lack it. */
    uint64_t unsure_from;
};

struct difference {
    char *below;
    /* Its mode is 0 if the path has gone. */
    struct stamp stamp;
};

/* All zeroes is empty. */
struct diff {
    /* Not loaded if nothing can have changed. */
    struct ledger ledger;
    /* Parents come before their children. */
    VEC(struct difference) present;
    VEC(struct difference) gone;
};

/*
 * If one name of a file differs, so do its others. What differs is looked at again next time,
 * whether or not the caller puts it in the ledger.
 */
MUST_CHECK int diff_find(const struct diff_scan *scan, struct diff *diff, struct error *error);
void diff_free(struct diff *diff);
#define AUTO_DIFF __attribute__((cleanup(diff_free)))

/* Adds the records that bring the ledger up to date. */
void diff_note(const struct diff *diff, uint64_t arrived, struct text *records);
