/* The machine that a snapshot holds, if this host and this policy can have it. */
#pragma once

#include "vm/spec.h"

/* For a policy that names a snapshot or a pool. Takes a clone from the latter if it may and can. */
MUST_CHECK int restore_settle(struct vm_spec *spec, struct plan *plan, bool may_lease,
                              struct error *error);
/* Takes the snapshot over, whatever the policy names. Call vm_spec_free even after a failure. */
MUST_CHECK int restore_settle_with(struct vm_spec *spec, struct plan *plan,
                                   struct snapshot *snapshot, struct error *error);
/* Sets spec->rootfs to the snapshot's image: the policy's, or where it was, or beside it. */
MUST_CHECK int restore_find_rootfs(struct vm_spec *spec, struct plan *plan,
                                   const struct snapshot *snapshot, struct error *error);
