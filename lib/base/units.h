/* Numbers, sizes, times and switches as people write them, and the clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* A whole decimal number within the bounds. */
MUST_CHECK int parse_number(const char *string, uint64_t least, uint64_t most, uint64_t *number,
                            struct error *error);
/* 4096, 512M, 512MiB, "512 mb" or 1.5G, as bytes. Every unit is a power of 1024. */
MUST_CHECK int parse_size(const char *string, uint64_t *bytes, struct error *error);
/* 15, 15s, 1.5m, 250ms, 2h or 1d, as milliseconds. */
MUST_CHECK int parse_duration(const char *string, uint64_t *milliseconds, struct error *error);
/* 2 or 0.5, as thousandths. */
MUST_CHECK int parse_thousandths(const char *string, uint64_t *thousandths, struct error *error);
/* yes, true, on, 1 and their opposites, in any case. */
MUST_CHECK int parse_switch(const char *string, bool *on, struct error *error);

/* Milliseconds on the monotonic clock. */
uint64_t now_ms(void);
