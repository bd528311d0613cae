/* What lies over a hidden path. */
#pragma once

#include "ns/covers.h"

/*
 * Covers a hidden path with an empty file or directory, or with the part that is no secret. Where
 * git would notice that, the cover cannot be read, so that git fails aloud. Sets errno.
 */
int hiding_cover(struct covers *covers, const struct guard *guard);
