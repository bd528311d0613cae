/* The files of which a copy of the workspace gets admit_show's text, not the host's. */
#pragma once

#include "base/text.h"
#include "guard/guard.h"

/* Whether a copy gets nothing at all of the path. */
bool shown_is_absent(const struct guards *guards, const char *path, bool is_directory);
/* Gives 1 with what a copy gets of the regular file `fd`; 0 if it gets the file as it is; or -1. */
MUST_CHECK int shown_read(const struct guards *guards, const char *path, int fd, struct text *shown,
                          struct error *error);
/*
 * Makes `layer`, to lie over the workspace in an overlay, with the configuration files as they are
 * shown. Makes nothing if there is none.
 */
MUST_CHECK int shown_make_layer(const struct guards *guards, const char *workspace,
                                const char *layer, struct error *error);
