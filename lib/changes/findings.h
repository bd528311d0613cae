/* Telling the user what a plan holds. */
#pragma once

#include "changes/tree.h"

struct findings {
    size_t changes;
    size_t refusals;
    size_t conflicts;
};

struct findings findings_count(struct change_tree *tree);
/* A line on standard output for every change. */
void findings_list(struct change_tree *tree);
/* The first few refusals and conflicts on standard error, and all of them as events. */
void findings_report(struct change_tree *tree);
