/* The image that a plan names. */
#pragma once

#include "plan/plan.h"
#include "store/images.h"

/* Refuses the keys of [image] that mean nothing without `from`. */
MUST_CHECK int chosen_image_check(const struct plan *plan, bool is_vm, struct error *error);
/* Pulls and unpacks it if need be. */
MUST_CHECK int chosen_image_open(const struct plan *plan, enum image_form form,
                                 struct stored_image *image, struct error *error);
