/* From a machine to a snapshot of it: what `fcsnap create` and a holder do alike. */
#pragma once

#include "vm/spec.h"

/* Fills in the machine, the host, and the files outside. It reads all of the root image. */
MUST_CHECK int saving_describe(const struct vm_spec *spec, struct snap_manifest *manifest,
                               struct error *error);
/* As snap_publish, for the parts of a machine that stands still. The disk is not yet packed. */
MUST_CHECK int saving_publish(const char *target, struct snap_manifest *manifest,
                              const int parts[PARTS_INSIDE], int asker, struct error *error);
