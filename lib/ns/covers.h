/*
 * The mounts that enforce hide and protect.
 *
 * A hidden path gets an empty file or directory over it, and a protected one itself, read-only.
 * Nothing is made in the workspace, so a path that is missing cannot be covered: what turns up
 * there is set aside at the end.
 */
#pragma once

#include "ns/view.h"

/* On the stage, after the plan's mounts. */
MUST_CHECK int covers_mount(struct view *view, struct error *error);

/* In the view: fails if the host has replaced a covered path, which takes its cover off. */
MUST_CHECK int covers_check(const struct view *view, struct error *error);
/* In the view, with the command gone: renames and reports each protected path that it made. */
MUST_CHECK int covers_set_aside(const struct view *view, struct error *error);
