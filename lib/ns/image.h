/*
 * An image as the root of a view: an overlay of three layers. The image is at the bottom. Above it
 * lie the fittings, which are the bare root that any view has and a few files of /etc. The
 * command's writes go on top.
 *
 * Each directory on the way to a mount is among the fittings. So no link in the image can redirect
 * a mount, and the kernel lets nobody rename such a directory.
 */
#pragma once

#include "base/dirs.h"
#include "ns/view.h"

/* On the stage of bind.h, once the bare root is furnished. */
MUST_CHECK int image_mount(const struct view *view, struct error *error);
/* run_directory_remove for the top layer, without waiting for the disk. */
void image_remove_layer(struct run_directory *layer);
/* Adds the paths that belong to this run, and so in no saved image. */
void image_list_fittings(const struct plan *plan, struct strlist *paths);
