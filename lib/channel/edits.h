/*
 * The host's edits to a tree, on their way into a copy of it. They only ever travel in that
 * direction.
 *
 * An edit is an entry as in tree.h, but its name is the whole path from the root down, and a mode
 * of 0 deletes. Deletions come first, children before parents; then the rest, parents first. A
 * header of zeroes ends them.
 */
#pragma once

#include "channel/ledger.h"
#include "channel/tree.h"

struct edit_scan {
    const char *root;
    /* Asked only about what is new or changed. NULL admits everything. */
    tree_filter *admit;
    void *context;
    /* What was changed at this time or later may change again unseen, so it stays an edit. */
    uint64_t since;
};

/* Returns whether the tree differs from the ledger, or -1. */
MUST_CHECK int edits_exist(const struct edit_scan *scan, struct ledger *ledger,
                           struct error *error);
/*
 * Writes the edits since the ledger to the file `output`, unless there are none or it is -1, and
 * makes the file `next_ledger` say how the tree is now.
 */
MUST_CHECK int edits_write(const struct edit_scan *scan, struct ledger *ledger, int output,
                           int next_ledger, struct error *error);
