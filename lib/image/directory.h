/* Writes an image's tree as a directory of the host, in which everything is the caller's. */
#pragma once

#include "image/image.h"

/* The permissions that a node gets there: its own, and enough for the owner to use and remove it.
 */
mode_t directory_mode_of(const struct node *node);
/* `root` is an empty directory. Each name is new when it is made, so no link is ever followed. */
MUST_CHECK int directory_write(struct image *image, int root, struct error *error);
