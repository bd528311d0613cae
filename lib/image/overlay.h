/*
 * The upper directory of an overlay, mounted with userxattr over an image's directory, as a layer.
 * All its files belong to one user, so owners come from the image's tree.
 */
#pragma once

#include "image/merge.h"

/* The calls with which it reads a file whose mode forbids that. It puts the mode back. */
#define OVERLAY_CALLS "chmod fchmod fchmodat fchmodat2 fgetxattr flistxattr"

/* The layer neither adds nor deletes anything at or below the absolute paths of `left_out`. */
MUST_CHECK int overlay_read(struct image *image, const char *upper, const struct strlist *left_out,
                            struct layer *layer, struct error *error);
