/*
 * Makes an overlay, on the workspace or an image, behave as a disk where names are moved. One
 * that an ordinary user mounts cannot rename a directory of its lower layer.
 */
#pragma once

#include "ns/covers.h"
#include "ns/intercept.h"

/* Whether the view has such an overlay. */
bool lift_is_needed(const struct view *view);
/*
 * Prepares a rename or link there for the kernel to carry out, or gives the errno to end it with.
 */
int lift_prepare(const struct covers *covers, const struct write_call *call);
