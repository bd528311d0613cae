/* nswrap's root from an image: the stored files, and a layer for what the command writes. */
#pragma once

#include "base/dirs.h"
#include "ns/view.h"
#include "run/run.h"
#include "store/images.h"
#include "workspace/in_image.h"

/* All zeroes is none. */
struct root {
    struct stored_image image;
    struct image_settings settings;
    struct run_directory layer;
};

/* Does nothing for a plan without an image. */
MUST_CHECK int root_open(struct root *root, struct view *view, struct error *error);
/* With the mounts gone: does what --save-image asks. A failure goes into run->end. */
void root_save(const struct root *root, const struct plan *plan, struct run *run,
               const struct child *signals);
void root_close(struct root *root);
