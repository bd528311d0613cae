/* --exclude and --harden. */
#pragma once

#include "image/image.h"

/* Whether --exclude names a path, which is relative to the root. */
bool is_excluded(const struct image_options *options, const char *path);
void image_prune(struct image *image);
