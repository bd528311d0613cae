/* "Did you mean": the known word nearest to a misspelt one. */
#pragma once

#include <stddef.h>

struct suggestion {
    const char *word;
    /* NULL until a word near enough has been offered. */
    const char *best;
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
